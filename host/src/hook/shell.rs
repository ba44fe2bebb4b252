//! Finding the git commands that the gate cares about in a line for a shell.

use std::mem::take;
use std::path::{Path, PathBuf};

const VERBS: [&str; 3] = ["commit", "merge", "push"];

/// A call of the client's shell tool.
pub struct ShellCall {
    pub line: String,
    pub directory: PathBuf,
    pub has_run: bool,
}

pub struct GitCommand {
    pub verb: String,
    /// Nothing before it on the line can have changed the directory, the branch or the index.
    pub comes_first: bool,
    arguments: Vec<String>,
}

/// The words of each simple command. What follows a redirection counts as another command.
fn split(line: &str) -> Vec<Vec<String>> {
    let (mut commands, mut words, mut word) = (vec![], vec![], None::<String>);
    let (mut letters, mut quote) = (line.chars(), None);
    while let Some(letter) = letters.next() {
        match (quote, letter) {
            (Some(open), _) if open == letter => quote = None,
            (None | Some('"'), '\\') => {
                letters
                    .next()
                    .into_iter()
                    .filter(|next| *next != '\n')
                    .for_each(|next| word.get_or_insert_default().push(next));
            }
            (None, '\'' | '"') => (quote, word) = (Some(letter), Some(word.unwrap_or_default())),
            (None, '#') if word.is_none() => {
                letters.find(|next| *next == '\n');
                commands.push(take(&mut words));
            }
            (None, ' ' | '\t') => words.extend(word.take()),
            (None, ';' | '&' | '|' | '\n' | '(' | ')' | '`' | '<' | '>') => {
                words.extend(word.take().filter(|word| letter != '>' || !matches!(word.as_str(), "1" | "2")));
                commands.push(take(&mut words));
            }
            _ => word.get_or_insert_default().push(letter),
        }
    }
    words.extend(word);
    commands.into_iter().chain([words]).filter(|words| !words.is_empty()).collect()
}

fn git_command(place: usize, words: &[String]) -> Option<GitCommand> {
    let is_lead_in =
        |word: &str| word.contains('=') || ["env", "command", "if", "then", "else", "do", "{"].contains(&word);
    let program = words.iter().position(|word| !is_lead_in(word))?;
    Path::new(&words[program]).file_stem().filter(|name| *name == "git")?;
    let is_option = |at: usize| words[at].starts_with('-') || matches!(words[at - 1].as_str(), "-C" | "-c");
    let at = (program + 1..words.len()).find(|at| !is_option(*at)).filter(|at| VERBS.contains(&words[*at].as_str()))?;
    Some(GitCommand { verb: words[at].clone(), comes_first: place == 0 && at == 1, arguments: words[at + 1..].into() })
}

pub fn git_commands(line: &str) -> Vec<GitCommand> {
    split(line).iter().enumerate().filter_map(|(place, words)| git_command(place, words)).collect()
}

/// The letters of a word such as `-am`, up to and with the first that takes a value.
fn short_options<'a>(word: &'a str, with_values: &str) -> &'a str {
    let letters = word.strip_prefix('-').filter(|rest| !rest.starts_with('-') && !rest.starts_with(' ')).unwrap_or("");
    letters.find(|letter| with_values.contains(letter)).map_or(letters, |at| &letters[..=at])
}

impl GitCommand {
    pub fn has(&self, short: &str, long: &[&str]) -> bool {
        self.arguments.iter().any(|word| {
            short_options(word, "mFCcoSu").contains(|letter| short.contains(letter))
                || word.split('=').next().is_some_and(|name| long.contains(&name))
        })
    }

    /// The arguments that are no option, given the options that take a value.
    pub fn operands(&self, short: &str, long: &[&str]) -> Vec<&str> {
        let (mut words, mut operands) = (self.arguments.iter().map(String::as_str), vec![]);
        while let Some(word) = words.next() {
            let letters = short_options(word, short);
            if long.contains(&word)
                || (letters.len() + 1 == word.len() && letters.ends_with(|last| short.contains(last)))
            {
                words.next();
            } else if word == "-" || !word.starts_with('-') {
                operands.push(word);
            }
        }
        operands
    }
}
