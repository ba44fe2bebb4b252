//! Finding and ordering the pieces that match a query.
//!
//! The index gives candidates cheaply, by which terms they have. The best of those are then read from
//! their files and scored in full.

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::ops::ControlFlow;
use std::path::Path;

use docket_engine::base::failure::Result;
use docket_engine::base::limits;

use crate::documents::{self, IN_NAME, IN_PATH, WHOLE_NAME};
use crate::index::{Located, SearchIndex, Totals, Traits, file_of};
use crate::words::{self, Term};

const QUERY_WORDS: usize = 24;
/// A term in more pieces than this only counts together with the others.
const COMMON: usize = 3000;
/// All of a query's lists together.
const MATCHES_READ: usize = 36_000;
const SPARE_CANDIDATES: usize = 25;
const SCORED_BYTES: usize = 8000;
const USUAL_WORDS: f32 = 80.0;

const NAME_WEIGHT: f32 = 1.6;
const PATH_WEIGHT: f32 = 0.4;
/// More than any piece can get otherwise, for a query of `weight`.
const WHOLE_NAME_WEIGHT: f32 = 8.0;

const STOP_WORDS: [&str; 30] = [
    "a", "an", "and", "are", "as", "at", "be", "by", "do", "doe", "for", "from", "how", "if", "in", "is", "it", "of",
    "on", "or", "that", "the", "thi", "to", "we", "what", "when", "where", "which", "with",
];

pub struct Query {
    pub text: String,
    pub limit: usize,
    pub directory: Option<String>,
    /// Without the dot.
    pub file_type: Option<String>,
}

pub struct Hit {
    pub key: i64,
    pub place: Located,
    pub content: String,
    /// From 0 to 1.
    pub score: f32,
}

#[derive(Default)]
pub struct Found {
    pub hits: Vec<Hit>,
    /// Paths that have changed since they were indexed. The empty one stands for everything.
    pub stale: Vec<String>,
    terms: Vec<(String, f32)>,
}

#[derive(Default, Clone, Copy)]
struct Evidence {
    text: f32,
    /// From the name and the path, which reading the piece does not change.
    title: f32,
    name_words: u16,
    is_named: bool,
}

struct Search<'a> {
    index: &'a SearchIndex,
    files: Option<HashSet<i64>>,
    pieces: f32,
    budget: usize,
    candidates: HashMap<i64, Evidence>,
    /// Each term of the text, with its weight.
    terms: Vec<(String, f32)>,
}

impl Search<'_> {
    /// The matches in the wanted files, and whether those are all.
    fn matches(&mut self, terms: &[&str]) -> Result<(Vec<i64>, bool)> {
        let (mut keys, most) = (vec![], COMMON.min(self.budget.max(COMMON / 10)));
        self.index.each_match(terms, |key| {
            keys.extend(self.files.as_ref().is_none_or(|files| files.contains(&file_of(key))).then_some(key));
            if keys.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        self.budget = self.budget.saturating_sub(keys.len());
        let is_whole = keys.len() < most;
        Ok((keys, is_whole))
    }

    fn rarity(&self, keys: &[i64], is_whole: bool, last_file: f32) -> f32 {
        // Keys rise with their files, so how far a cut list got says how long the whole is.
        let share =
            keys.last().filter(|_| !is_whole).map_or(1.0, |last| (file_of(*last) as f32 / last_file).clamp(0.01, 1.0));
        (1.0 + self.pieces / (keys.len() as f32 / share + 1.0)).ln()
    }

    fn credit(&mut self, keys: &[i64], add: impl Fn(&mut Evidence)) {
        keys.iter().for_each(|key| add(self.candidates.entry(*key).or_default()));
    }

    fn gather(&mut self, query: &str, last_file: f32) -> Result {
        let (mut plain, mut joined) = (Vec::<String>::new(), vec![words::joined(query)]);
        words::each(query, |word, term| {
            let list = if term == Term::Word { &mut plain } else { &mut joined };
            if list.len() < QUERY_WORDS && !list.iter().any(|known| known == word) {
                list.push(word.into());
            }
        });
        for (index, name) in joined.iter().enumerate().filter(|(_, name)| !name.is_empty()) {
            let (keys, _) = self.matches(&[&format!("{WHOLE_NAME}{name}")])?;
            self.credit(&keys, |evidence| if index == 0 { evidence.is_named = true } else { evidence.title += 12.0 });
        }
        if plain.iter().any(|word| !STOP_WORDS.contains(&word.as_str())) {
            plain.retain(|word| !STOP_WORDS.contains(&word.as_str()));
        }
        // Longer words tend to be rarer, so they get the budget first.
        plain.sort_by_key(|word| std::cmp::Reverse(word.len()));
        joined.retain(|term| !term.is_empty() && !plain.contains(term));
        let mut common = vec![];
        for (term, is_word) in joined.iter().map(|term| (term, false)).chain(plain.iter().map(|word| (word, true))) {
            let (keys, is_whole) = self.matches(&[term])?;
            if keys.is_empty() && !is_word {
                continue;
            }
            let weight = self.rarity(&keys, is_whole, last_file);
            self.terms.push((term.clone(), weight));
            if is_whole {
                self.credit(&keys, |evidence| evidence.text += weight)
            } else {
                common.push((term.as_str(), weight))
            }
            if is_word
                && let (keys, is_whole) = self.matches(&[&format!("{IN_NAME}{term}")])?
                && (is_whole || plain.len() == 1)
            {
                self.credit(&keys, |evidence| {
                    (evidence.title, evidence.name_words) =
                        (evidence.title + NAME_WEIGHT * weight, evidence.name_words + 1)
                });
            }
            if is_word && let (keys, true) = self.matches(&[&format!("{IN_PATH}{term}")])? {
                self.credit(&keys, |evidence| evidence.title += PATH_WEIGHT * weight);
            }
        }
        if !common.is_empty() {
            // Common terms count for the pieces that have every word.
            let (keys, _) = self.matches(&plain.iter().map(String::as_str).collect::<Vec<_>>())?;
            let keys =
                if keys.is_empty() && self.candidates.is_empty() { self.matches(&[common[0].0])?.0 } else { keys };
            let weight: f32 = common.iter().map(|(_, weight)| weight).sum();
            self.credit(&keys, |evidence| evidence.text += weight);
        }
        Ok(())
    }

    fn weight(&self) -> f32 {
        self.terms.iter().map(|(_, weight)| weight).sum::<f32>().max(0.01)
    }

    fn score(&self, key: i64, evidence: Evidence, text: f32) -> f32 {
        let traits = Traits::of(key);
        // A name with few words besides the query's is the better match.
        let fit = 0.5 + 0.5 * (f32::from(evidence.name_words) / f32::from(traits.name_words().max(1))).min(1.0);
        let score =
            text + evidence.title * fit + if evidence.is_named { WHOLE_NAME_WEIGHT * self.weight() } else { 0.0 };
        score
            * if traits.is_test() {
                0.6
            } else if traits.is_prose() {
                0.75
            } else {
                1.0
            }
    }

    /// BM25.
    fn read_closely(&self, content: &str, traits: Traits) -> f32 {
        let (mut counts, mut length) = (vec![0.0; self.terms.len()], 0.0);
        words::each(&content[..content.floor_char_boundary(SCORED_BYTES)], |word, _| {
            length += 1.0;
            if let Some(index) = self.terms.iter().position(|(term, _)| term == word) {
                counts[index] += 1.0;
            }
        });
        // A class is read with its members, so it is longer than the index says.
        let damping = 1.2 * (0.4 + 0.6 * traits.words().max(length) / USUAL_WORDS);
        counts.iter().zip(&self.terms).map(|(count, (_, weight))| weight * 2.2 * count / (count + damping)).sum()
    }
}

impl Found {
    pub fn unbuilt() -> Self {
        Self { stale: vec![String::new()], ..Self::default() }
    }

    /// The first line of a hit that has the query's rarest term, from 0.
    pub fn best_line(&self, hit: &Hit) -> usize {
        let rarest = self.terms.iter().map(|(_, weight)| *weight).fold(0.0, f32::max);
        let mut best = (0.0, 0);
        for (number, line) in hit.content.lines().enumerate() {
            words::each(line, |word, _| {
                if let Some((_, weight)) = self.terms.iter().find(|(term, weight)| *weight > best.0 && term == word) {
                    best = (*weight, number);
                }
            });
            if best.0 >= rarest {
                break;
            }
        }
        best.1
    }
}

/// None if the file is no longer what was indexed, which also keeps a link put in its place from being followed.
fn content(root: &Path, place: &Located) -> Option<String> {
    let path = root.join(&place.path);
    let mut file = path
        .symlink_metadata()
        .ok()
        .filter(|metadata| documents::stamp(metadata) == place.stamp)
        .and_then(|_| File::open(path).ok())?;
    let mut bytes = vec![];
    if let Some(range) = &place.bytes {
        bytes.resize(range.len().min(limits::INDEXED_FILE_BYTES as usize), 0);
        file.seek(SeekFrom::Start(range.start as u64)).and_then(|_| file.read_exact(&mut bytes)).ok()?;
        return String::from_utf8(bytes).ok().filter(|text| !text.is_empty());
    }
    file.read_to_end(&mut bytes).ok()?;
    let (text, (first, last)) = (documents::decode(&bytes), place.lines);
    let lines = text.split_inclusive('\n').take(last as usize).skip(first.saturating_sub(1) as usize);
    Some(lines.collect::<String>()).filter(|text| !text.is_empty())
}

fn wanted_files(index: &SearchIndex, query: &Query) -> Result<Option<HashSet<i64>>> {
    if query.directory.is_none() && query.file_type.is_none() {
        return Ok(None);
    }
    let is_of_type = |path: &str| {
        query
            .file_type
            .as_ref()
            .is_none_or(|wanted| path.rsplit_once('.').is_some_and(|(_, ending)| ending.eq_ignore_ascii_case(wanted)))
    };
    let mut files = HashSet::new();
    index.each_file(query.directory.as_deref().unwrap_or(""), |key, path, _| {
        files.extend(is_of_type(path).then_some(key))
    })?;
    Ok(Some(files))
}

pub fn search(index: &SearchIndex, root: &Path, query: &Query) -> Result<Found> {
    let Totals { files, pieces, is_whole } = index.totals()?;
    let mut search = Search {
        index,
        files: wanted_files(index, query)?,
        pieces: pieces as f32,
        budget: MATCHES_READ,
        candidates: HashMap::new(),
        terms: vec![],
    };
    search.gather(&query.text, files.max(1) as f32)?;
    let guess = |(key, evidence): (&i64, &Evidence)| {
        (
            search.score(
                *key,
                *evidence,
                evidence.text * 1.5 / (1.0 + 0.25 * (Traits::of(*key).words() / USUAL_WORDS).sqrt()),
            ),
            *key,
        )
    };
    let mut guesses: Vec<_> = search.candidates.iter().map(guess).collect();
    let (best_first, wanted) = (
        |one: &(f32, i64), other: &(f32, i64)| other.0.total_cmp(&one.0).then(one.1.cmp(&other.1)),
        query.limit + SPARE_CANDIDATES,
    );
    if guesses.len() > wanted {
        guesses.select_nth_unstable_by(wanted, best_first);
        guesses.truncate(wanted);
    }
    let mut found = if is_whole { Found::default() } else { Found::unbuilt() };
    for (_, key) in guesses {
        let Some(place) = index.locate(key)? else { continue };
        let Some(content) = content(root, &place) else {
            found.stale.push(place.path);
            continue;
        };
        let evidence = search.candidates[&key];
        let text = search.read_closely(&content, Traits::of(key));
        // A term that the index has was there, even if it lay past what was read.
        let score = search.score(key, evidence, text.max(evidence.text * 0.2));
        found.hits.push(Hit { key, place, content, score: score / (score + 2.0 * search.weight()) });
    }
    found.hits.sort_by(|one, other| {
        other
            .score
            .total_cmp(&one.score)
            .then_with(|| (&one.place.path, one.place.lines).cmp(&(&other.place.path, other.place.lines)))
    });
    found.hits.truncate(query.limit);
    Ok(Found { terms: search.terms, ..found })
}
