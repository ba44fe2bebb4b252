//! Splitting code and queries into the same terms.
//!
//! `parseHttpHeader` and `parse_http_header` both give `parse`, `http` and `header`, and the joined
//! form `parsehttpheader`.

const LONGEST_TERM: usize = 80;

#[derive(Clone, Copy, PartialEq)]
pub enum Term {
    Word,
    /// An identifier of several words, with nothing between them.
    Joined,
}

/// Beyond ASCII, only the punctuation blocks separate words.
fn is_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_' || (!character.is_ascii() && character.is_alphanumeric())
}

/// Scripts without spaces between words are matched a character at a time.
fn stands_alone(character: char) -> bool {
    matches!(character, '\u{3040}'..='\u{9fff}')
}

/// So that "headers" finds `header`.
fn singular(word: &str) -> &str {
    word.strip_suffix('s').filter(|stem| stem.len() > 2 && !stem.ends_with('s')).unwrap_or(word)
}

fn split(identifier: &str, joined: &mut String, emit: &mut impl FnMut(&str, Term)) {
    let (mut start, mut words, mut previous) = (0, 0, '_');
    let mut characters = identifier.chars();
    joined.clear();
    loop {
        let character = characters.next();
        let is_boundary = character.is_none_or(|character| {
            // The s of `URLs` begins no word.
            let goes_on_in_lower_case = || {
                let rest = characters.as_str();
                rest.strip_prefix('s').unwrap_or(rest).starts_with(char::is_lowercase)
            };
            let begins_word = character.is_uppercase() && (!previous.is_uppercase() || goes_on_in_lower_case());
            character == '_' || stands_alone(character) || stands_alone(previous) || begins_word
        });
        if is_boundary && joined.len() > start {
            emit(singular(&joined[start..]), Term::Word);
            (start, words) = (joined.len(), words + 1);
        }
        let Some(character) = character else { break };
        match character {
            '_' => {}
            _ if character.is_ascii() => joined.push(character.to_ascii_lowercase()),
            _ => joined.extend(character.to_lowercase()),
        }
        previous = character;
    }
    if words > 1 && joined.len() <= LONGEST_TERM {
        emit(singular(joined), Term::Joined);
    }
}

pub fn each(text: &str, mut emit: impl FnMut(&str, Term)) {
    let mut joined = String::new();
    // A longer run of ASCII is data, but in other scripts it may be a sentence.
    let is_worded = |run: &&str| !run.is_empty() && (run.len() <= LONGEST_TERM || !run.is_ascii());
    for identifier in text.split(|character| !is_part(character)).filter(is_worded) {
        split(identifier, &mut joined, &mut emit);
    }
}

/// All of a text's letters and digits as one term, which is how a definition's name is matched whole.
pub fn joined(text: &str) -> String {
    let letters: String = text
        .chars()
        .filter(|character| is_part(*character) && *character != '_')
        .flat_map(char::to_lowercase)
        .collect();
    singular(&letters).into()
}
