//! Files in which every line that can change is tagged, so that a tree is a few numbers.

use std::collections::BTreeMap;

/// A place for one line, as a file's number and a place in it.
pub type Slot = (usize, usize);
/// No two lines that are written in one history have the same.
pub type Tag = u32;
/// The slots that hold a line.
pub type Tree = BTreeMap<Slot, Tag>;
/// The slots that differ between two trees, with what each holds before and after.
pub type Change = BTreeMap<Slot, (Option<Tag>, Option<Tag>)>;

pub struct File {
    pub path: &'static str,
    pub slots: usize,
    /// The fixed lines around each slot, which are its context. A file without any comes and goes with its one line.
    gap: usize,
}

pub const FILES: [File; 3] = [
    File { path: "tight.txt", slots: 6, gap: 1 },
    File { path: "sub/wide.txt", slots: 5, gap: 4 },
    File { path: "extra.txt", slots: 1, gap: 0 },
];

pub fn slots() -> impl Iterator<Item = Slot> {
    FILES.iter().enumerate().flat_map(|(number, file)| (0..file.slots).map(move |place| (number, place)))
}

/// Empty if the file is absent.
pub fn lines(tree: &Tree, file: usize) -> Vec<String> {
    let File { slots, gap, .. } = FILES[file];
    let around = |place| {
        let tagged = tree.get(&(file, place)).map(|tag| format!("slot {place} tag {tag}"));
        (0..gap).map(move |line| format!("fixed {file}.{place}.{line}")).chain(tagged)
    };
    (0..=slots).flat_map(around).collect()
}

pub fn content(tree: &Tree, file: usize) -> String {
    lines(tree, file).iter().map(|line| format!("{line}\n")).collect()
}

/// The reverse of `lines`, for each file in turn.
pub fn parse(mut read: impl FnMut(&str) -> Vec<String>) -> Tree {
    let mut tree = Tree::new();
    for (file, File { path, .. }) in FILES.iter().enumerate() {
        let found = read(path);
        for (place, tag) in found.iter().filter_map(|line| line.strip_prefix("slot ")?.split_once(" tag ")) {
            tree.insert((file, place.parse().unwrap()), tag.parse().unwrap());
        }
        assert_eq!(found, lines(&tree, file), "git made something of {path} that the model cannot describe");
    }
    tree
}

pub fn change(before: &Tree, after: &Tree) -> Change {
    let ends = |slot| (slot, (before.get(&slot).copied(), after.get(&slot).copied()));
    slots().map(ends).filter(|(_, (old, new))| old != new).collect()
}

pub fn part(change: &Change, file: usize) -> Change {
    change.iter().filter(|(slot, _)| slot.0 == file).map(|(slot, ends)| (*slot, *ends)).collect()
}

/// None if a slot does not hold what the change replaces.
pub fn apply(tree: &Tree, change: &Change) -> Option<Tree> {
    let mut tree = tree.clone();
    for (slot, (old, new)) in change {
        let replaced = match new {
            Some(tag) => tree.insert(*slot, *tag),
            None => tree.remove(slot),
        };
        if replaced != *old {
            return None;
        }
    }
    Some(tree)
}

/// A diff as an agent types it: no blob ids, and one hunk for each file.
pub fn typed_diff(before: &Tree, after: &Tree) -> String {
    let mut diff = String::new();
    for (file, File { path, .. }) in FILES.iter().enumerate() {
        let (old, new) = (lines(before, file), lines(after, file));
        if old == new {
            continue;
        }
        let [(from, old_range), (to, new_range)] = [("a", &old), ("b", &new)].map(|(side, lines)| match lines.len() {
            0 => ("/dev/null".to_owned(), "0,0".to_owned()),
            count => (format!("{side}/{path}"), format!("1,{count}")),
        });
        diff += &format!("--- {from}\n+++ {to}\n@@ -{old_range} +{new_range} @@\n");
        let mut rest = new.iter();
        for line in &old {
            if new.contains(line) {
                diff.extend(rest.by_ref().take_while(|next| *next != line).map(|added| format!("+{added}\n")));
                diff += &format!(" {line}\n");
            } else {
                diff += &format!("-{line}\n");
            }
        }
        diff.extend(rest.map(|added| format!("+{added}\n")));
    }
    diff
}
