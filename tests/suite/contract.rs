//! Components in the field were compiled against the released WIT, so nothing in it may change.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use wit_parser::{Function, Resolve, Type, TypeDefKind, TypeId, TypeOwner, WorldItem};

use crate::released::fixtures_named;
use crate::support::*;

/// A package without its comments: the shape of each type, function and world, by its full name.
type Shapes = BTreeMap<String, String>;

fn joined(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().collect::<Vec<_>>().join(", ")
}

struct Package(Resolve);

impl Package {
    fn name(&self, id: TypeId) -> Option<String> {
        let definition = &self.0.types[id];
        let owner = match definition.owner {
            TypeOwner::Interface(interface) => self.0.id_of(interface)?,
            TypeOwner::World(world) => self.0.id_of_name(self.0.worlds[world].package?, &self.0.worlds[world].name),
            TypeOwner::None => return None,
        };
        Some(format!("{owner} type {}", definition.name.as_ref()?))
    }

    /// A named type is compared where it is defined, so one change is reported once.
    fn mention(&self, mentioned: Option<Type>) -> String {
        match mentioned {
            None => "_".into(),
            Some(Type::Id(id)) => self.name(id).unwrap_or_else(|| self.definition(id)),
            Some(primitive) => format!("{primitive:?}"),
        }
    }

    fn member(&self, name: &str, of: Option<Type>) -> String {
        format!("{name}: {}", self.mention(of))
    }

    fn definition(&self, id: TypeId) -> String {
        let kind = &self.0.types[id].kind;
        let parts = match kind {
            TypeDefKind::Record(record) => joined(record.fields.iter().map(|it| self.member(&it.name, Some(it.ty)))),
            TypeDefKind::Variant(variant) => joined(variant.cases.iter().map(|it| self.member(&it.name, it.ty))),
            TypeDefKind::Tuple(tuple) => joined(tuple.types.iter().map(|part| self.mention(Some(*part)))),
            TypeDefKind::Result(result) => joined([self.mention(result.ok), self.mention(result.err)]),
            TypeDefKind::List(of) | TypeDefKind::Option(of) | TypeDefKind::Type(of) => self.mention(Some(*of)),
            _ => panic!("this test cannot yet compare a {}", kind.as_str()),
        };
        format!("{}<{parts}>", kind.as_str())
    }

    fn signature(&self, function: &Function) -> String {
        let parameters = joined(function.params.iter().map(|it| self.member(&it.name, Some(it.ty))));
        format!("{:?}({parameters}) -> {}", function.kind, self.mention(function.result))
    }

    fn shapes(&self) -> Shapes {
        let resolve = &self.0;
        let mut shapes: Shapes =
            resolve.types.iter().filter_map(|(id, _)| Some((self.name(id)?, self.definition(id)))).collect();
        for (id, interface) in &resolve.interfaces {
            let Some(owner) = resolve.id_of(id) else { continue };
            let functions = interface.functions.iter();
            shapes.extend(functions.map(|(name, it)| (format!("{owner} func {name}"), self.signature(it))));
        }
        for (_, world) in &resolve.worlds {
            let owner = resolve.id_of_name(world.package.unwrap(), &world.name);
            // Each side is one shape: an old component lacks an added export, and an old host an added import.
            for (side, items) in [("imports", &world.imports), ("exports", &world.exports)] {
                let describe = |(key, item): (_, &WorldItem)| match item {
                    WorldItem::Function(function) => Some(format!("{}: {}", function.name, self.signature(function))),
                    WorldItem::Interface { .. } => Some(resolve.name_world_key(key)),
                    WorldItem::Type { .. } => None,
                };
                let mut items: Vec<_> = items.iter().filter_map(describe).collect();
                items.sort();
                shapes.insert(format!("{owner} {side}"), joined(items));
            }
        }
        shapes
    }
}

fn shapes(directory: &Path) -> Shapes {
    let mut resolve = Resolve::new();
    resolve.push_dir(directory).unwrap();
    Package(resolve).shapes()
}

/// Each released name that is gone or has another shape, with both shapes.
fn changes(released: &Path, now: &Path) -> Vec<String> {
    let now = shapes(now);
    let changed = shapes(released).into_iter().filter(|(name, shape)| now.get(name) != Some(shape));
    changed
        .map(|(name, was)| format!("{name}\n  was {was}\n  is  {}", now.get(&name).map_or("gone", |it| it)))
        .collect()
}

#[test]
fn no_released_type_import_or_export_has_changed() {
    for released in fixtures_named("wit-") {
        let changes = changes(&released, &workspace().join("wit"));
        assert!(changes.is_empty(), "add beside what was released, and leave this as it was:\n{}", changes.join("\n"));
    }
}

#[test]
fn a_change_to_the_contract_is_told_from_an_addition() {
    let released = workspace().join("tests/fixtures/wit-0.1.0");
    let changes_after = |file: &str, old: &str, new: &str| {
        let copy = tempfile::tempdir().unwrap();
        for entry in fs::read_dir(&released).unwrap().map(Result::unwrap) {
            fs::copy(entry.path(), copy.path().join(entry.file_name())).unwrap();
        }
        let source = fs::read_to_string(released.join(file)).unwrap();
        assert!(source.contains(old), "{old}");
        fs::write(copy.path().join(file), source.replacen(old, new, 1)).unwrap();
        changes(&released, copy.path())
    };
    for (file, old, new) in [
        ("policy.wit", "The whole state machine", "Other words"),
        ("policy.wit", "@0.1.0;", "@0.1.0; world wider { include policy; export needs: func(); }"),
        ("rule.wit", "@0.1.0;", "@0.1.0; interface more { count: func() -> u32; }"),
        ("types.wit", "record attribute {", "record need { id: string } record attribute {"),
    ] {
        assert_eq!(changes_after(file, old, new), [""; 0], "{new}");
    }
    for (file, old, new, blamed) in [
        ("types.wit", "record party {", "record party { age: u32,", "types@0.1.0 type party"),
        ("types.wit", "millis = u64", "millis = u32", "types@0.1.0 type millis"),
        ("commands.wit", "custom(custom),", "custom(custom), check(remark),", "commands@0.1.0 type command"),
        ("commands.wit", "ask(ask),\n        answer(answer),", "answer(answer), ask(ask),", "type command"),
        ("rule.wit", "before: option<item>", "before: list<item>", "rule@0.1.0 type change"),
        ("rule.wit", "added-line:", "added-lines:", "diff@0.1.0 func added-line"),
        ("rule.wit", "import diff;", "", "rule@0.1.0 imports"),
        ("policy.wit", "lenient: bool", "strict: bool", "policy@0.1.0 exports"),
        ("policy.wit", "world policy {", "world policy { export needs: func();", "policy@0.1.0 exports"),
    ] {
        let changes = changes_after(file, old, new);
        assert!(matches!(&changes[..], [only] if only.contains(&format!("{blamed}\n"))), "{new}: {changes:?}");
    }
}
