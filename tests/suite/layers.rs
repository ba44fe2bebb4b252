//! The host's imports run one way. This reads the source, as the compiler allows a cycle within a crate.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use crate::support::*;

/// What each module or package uses, and the first file that shows it.
type Graph = BTreeMap<String, BTreeMap<String, PathBuf>>;

/// Names, `::` and single marks, without comments, strings and characters.
fn tokens(source: &str) -> Vec<&str> {
    let is_word = |letter: char| letter.is_alphanumeric() || letter == '_';
    let (mut tokens, mut rest) = (vec![], source.trim_start());
    while let Some(first) = rest.chars().next() {
        let past = |end: &str, from: usize| rest[from..].find(end).map_or(rest.len(), |at| from + at + end.len());
        let raw = rest.strip_prefix("br").or(rest.strip_prefix('r')).and_then(|after| {
            let text = after.trim_start_matches('#').strip_prefix('"')?;
            Some(past(&format!("\"{}", &after[..after.len() - text.len() - 1]), rest.len() - text.len()))
        });
        let (length, is_code) = match (first, raw) {
            (_, Some(length)) => (length, false),
            ('/', _) if rest.starts_with("//") => (past("\n", 2), false),
            ('/', _) if rest.starts_with("/*") => (past("*/", 2), false),
            ('"', _) => {
                let mut at = 1;
                while rest.as_bytes()[at] != b'"' {
                    at += 1 + usize::from(rest.as_bytes()[at] == b'\\');
                }
                (at + 1, false)
            }
            ('\'', _) if rest.starts_with("'\\") => (past("'", 3), false),
            ('\'', _) if rest.chars().nth(2) == Some('\'') => (past("'", 1), false),
            (':', _) if rest.starts_with("::") => (2, true),
            _ if is_word(first) => (rest.find(|letter| !is_word(letter)).unwrap_or(rest.len()), true),
            _ => (first.len_utf8(), true),
        };
        tokens.extend(is_code.then(|| &rest[..length]));
        rest = rest[length..].trim_start();
    }
    tokens
}

/// Takes one path off `tokens`. Gives each that its braces spell out, with the name that it goes by.
fn take_paths<'a>(tokens: &mut &[&'a str], mut path: Vec<&'a str>) -> Vec<(Vec<&'a str>, &'a str)> {
    loop {
        let token = *tokens.split_off_first().unwrap();
        if token == "{" {
            let mut paths = vec![];
            while tokens[0] != "}" {
                paths.extend(take_paths(tokens, path.clone()));
                *tokens = tokens.strip_prefix(&[","]).unwrap_or(tokens);
            }
            *tokens = &tokens[1..];
            return paths;
        }
        path.extend((token != "self").then_some(token));
        let name = match **tokens {
            ["::", ..] => None,
            ["as", name, ..] => {
                *tokens = &tokens[2..];
                Some(name)
            }
            _ => path.last().copied(),
        };
        if let Some(name) = name {
            return vec![(path, name)];
        }
        *tokens = &tokens[1..];
    }
}

/// The paths in a file of `module` that start with `crate` or `super`, each from the crate's root.
fn paths_in<'a>(source: &'a str, module: &[&'a str]) -> Vec<Vec<&'a str>> {
    let (tokens, mut found) = (tokens(source), vec![]);
    // For each open brace, the name of the module that it begins, if any.
    let (mut rest, mut braces): (_, Vec<Option<&str>>) = (&tokens[..], vec![]);
    while !rest.is_empty() {
        match *rest {
            ["pub", "(", "in", ..] => rest = &rest[rest.iter().position(|token| *token == ")").unwrap()..],
            ["mod", name, "{", ..] => {
                braces.push(Some(name));
                rest = &rest[2..];
            }
            ["{", ..] => braces.push(None),
            ["}", ..] => _ = braces.pop(),
            ["crate" | "super", "::", ..] => {
                for (path, _) in take_paths(&mut rest, vec![]) {
                    let mut whole: Vec<_> = module.iter().chain(braces.iter().flatten()).copied().collect();
                    for step in path {
                        match step {
                            "crate" => whole.clear(),
                            "super" => _ = whole.pop(),
                            name => whole.push(name),
                        }
                    }
                    found.push(whole);
                }
                continue;
            }
            _ => {}
        }
        rest = &rest[1..];
    }
    found
}

fn sources(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| sources(&entry.unwrap().path())).collect(),
        Err(_) => Vec::from_iter(path.extension().is_some_and(|it| it == "rs").then(|| path.to_owned())),
    }
}

/// The imports among the children of the module whose file is `parent`, in the crate whose source is `root`.
fn imports(root: &str, parent: &str) -> Graph {
    let root = workspace().join(root);
    let place: Vec<_> = parent.split('/').take(parent.matches('/').count()).collect();
    let source = fs::read_to_string(root.join(parent)).unwrap();
    let tokens = tokens(&source);
    let children: Vec<_> = tokens.windows(2).filter(|pair| pair[0] == "mod").map(|pair| pair[1]).collect();

    // Which child each name in the parent leads to. `*` stands for any name that is not listed.
    let mut owners: Vec<_> = children.iter().map(|child| (*child, *child)).collect();
    for at in (0..tokens.len()).filter(|at| tokens[*at] == "use") {
        for (path, name) in take_paths(&mut &tokens[at + 1..], vec![]) {
            let within = path.strip_prefix(&["crate"]).and_then(|it| it.strip_prefix(&place[..])).unwrap_or(&path);
            owners.extend(within.first().filter(|first| children.contains(first)).map(|child| (name, *child)));
        }
    }
    let owners_of = |name: &str| owners.iter().filter(|it| it.0 == name).map(|it| it.1).collect::<Vec<_>>();

    let mut graph: Graph = children.iter().map(|child| (child.to_string(), BTreeMap::new())).collect();
    for file in sources(root.join(parent).parent().unwrap()).into_iter().filter(|file| *file != root.join(parent)) {
        let stem = file.strip_prefix(&root).unwrap().with_extension("");
        let module: Vec<_> = stem.iter().map(|step| step.to_str().unwrap()).filter(|step| *step != "mod").collect();
        let (child, source) = (module[place.len()], fs::read_to_string(&file).unwrap());
        let uses = graph.get_mut(child).unwrap_or_else(|| panic!("{parent} does not declare {child}"));
        for path in paths_in(&source, &module) {
            let used = match path.strip_prefix(&place[..]) {
                None => vec![],
                // With the whole parent in hand, it can reach any of them.
                Some([] | ["*"]) => children.clone(),
                Some([name, ..]) => Some(owners_of(name)).filter(|it| !it.is_empty()).unwrap_or(owners_of("*")),
            };
            for other in used.into_iter().filter(|other| *other != child) {
                uses.entry(other.into()).or_insert(file.clone());
            }
        }
    }
    assert!(graph.values().any(|uses| !uses.is_empty()), "no import was found under {parent}");
    graph
}

/// All that `start` leads to, which includes itself only through a cycle.
fn reach<'a>(graph: &'a Graph, start: &str) -> BTreeSet<&'a String> {
    let (mut reached, mut next) = (BTreeSet::new(), Vec::from_iter(graph[start].keys()));
    while let Some(name) = next.pop() {
        if reached.insert(name) {
            next.extend(graph[name].keys());
        }
    }
    reached
}

#[track_caller]
fn assert_no_cycle(graph: &Graph) {
    let mut in_a_cycle = String::new();
    for (module, uses) in graph {
        for (used, file) in uses.iter().filter(|(used, _)| reach(graph, used).contains(module)) {
            in_a_cycle += &format!("{module} imports {used} in {}\n", file.display());
        }
    }
    assert!(in_a_cycle.is_empty(), "these imports are in a cycle:\n{in_a_cycle}");
}

#[test]
fn every_way_to_write_an_import_is_read() {
    let source = r##"
        use crate::a::{self, b::{C, D as E}};
        use super::super::f::*; // crate::comment
        pub(in crate::hidden) fn g<'a>(_: &'a str) { ('"', '\'', "\" crate::text", r#"" crate::raw"#, super::h()); }
        mod inner { use super::I; }
    "##;
    let paths: Vec<_> = paths_in(source, &["x", "y"]).iter().map(|path| path.join("::")).collect();
    assert_eq!(paths, ["a", "a::b::C", "a::b::D", "f::*", "x::h", "x::y::I"]);
}

#[test]
fn a_module_of_the_engine_imports_only_from_earlier_groups() {
    let source = fs::read_to_string(workspace().join("host/engine/src/lib.rs")).unwrap();
    let groups: Vec<_> = source.split("\n\n").map(tokens).collect();
    let group_of = |name: &str| groups.iter().position(|it| it.windows(2).any(|pair| pair == ["mod", name])).unwrap();
    for (module, uses) in imports("host/engine/src", "lib.rs") {
        for (used, file) in uses {
            assert!(group_of(&used) < group_of(&module), "{module} imports {used} in {}", file.display());
        }
    }
}

#[test]
fn the_binary_has_no_import_cycle() {
    assert_no_cycle(&imports("host/src", "main.rs"));
}

#[test]
fn search_has_no_import_cycle() {
    assert_no_cycle(&imports("host/search/src", "lib.rs"));
}

#[test]
fn the_services_have_no_import_cycle() {
    assert_no_cycle(&imports("host/engine/src", "service/mod.rs"));
}

#[test]
fn the_engine_depends_on_no_front_end() {
    let (lock, mut graph) = (workspace().join("Cargo.lock"), Graph::new());
    for package in fs::read_to_string(&lock).unwrap().split("[[package]]\nname = \"").skip(1) {
        // A dependency may have its version after its name. All versions count as one package.
        let name = |text: &str| text.split(['"', ' ']).next().unwrap().to_owned();
        let uses = package.lines().filter_map(|line| Some((name(line.strip_prefix(" \"")?), lock.clone())));
        graph.entry(name(package)).or_default().extend(uses);
    }
    let (engine, binary) = (reach(&graph, "docket-engine"), reach(&graph, "docket-mcp"));
    for front_end in ["rmcp", "axum", "clap", "maud"].map(String::from) {
        assert!(binary.contains(&front_end), "the binary no longer uses {front_end}");
        assert!(!engine.contains(&front_end), "the engine depends on {front_end}");
    }
}
