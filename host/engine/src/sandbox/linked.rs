//! A linked component, and one call into a fresh instance of it.

use std::sync::Arc;

use wasmtime::component::{Component, ComponentExportIndex, ComponentNamedList, InstancePre, Lift, Lower};
use wasmtime::{Engine, Store, StoreLimits, StoreLimitsBuilder, Trap};

use super::added_lines::{self, JudgedDiff};
use super::engine::TABLE_ELEMENTS;
use super::limits::Budget;
use super::wasi;

/// What one instance can reach.
#[derive(Default)]
pub struct Guest {
    pub stderr: Vec<u8>,
    pub diff: Option<JudgedDiff>,
    pub limits: StoreLimits,
}

impl Guest {
    pub fn into_store(self, engine: &Engine, budget: Budget) -> wasmtime::Result<Store<Self>> {
        let mut store = Store::new(engine, self);
        store.limiter(|guest| &mut guest.limits);
        refuel(&mut store, budget)?;
        Ok(store)
    }
}

/// Sets the budgets of one call.
pub fn refuel(store: &mut Store<Guest>, budget: Budget) -> wasmtime::Result<()> {
    store.data_mut().limits =
        StoreLimitsBuilder::new().memories(1).memory_size(budget.memory()).table_elements(TABLE_ELEMENTS).build();
    store.set_hostcall_fuel(budget.output());
    store.set_fuel(budget.fuel)
}

/// Why a call failed, in words.
pub fn explain(error: &wasmtime::Error, guest: &Guest) -> String {
    let cause = match error.downcast_ref::<Trap>() {
        Some(Trap::OutOfFuel) => "it ran past its budget of work".into(),
        _ => error.root_cause().to_string(),
    };
    // Standard error is where a panic explains itself.
    match String::from_utf8_lossy(&guest.stderr).trim() {
        "" => cause,
        printed => format!("{cause}; it printed: {}", printed.replace('\n', " ")),
    }
}

pub struct World {
    pub name: &'static str,
    pub exports: &'static [&'static str],
    pub check_types: fn(&InstancePre<Guest>, Store<Guest>) -> wasmtime::Result<()>,
}

/// A compiled component whose imports and exports have been checked against a world.
#[derive(Clone)]
pub struct Linked {
    pub hash: Arc<str>,

    /// Whether it imports the function that reads a diff.
    pub reads_diff: bool,
    pub(super) ready: InstancePre<Guest>,
}

/// Imports that only make sense for reaching outside. A component that has one can never work here.
const FORBIDDEN_IMPORTS: [&str; 3] = ["wasi:filesystem/", "wasi:sockets/", "wasi:http/"];

impl Linked {
    /// Fails with what is wrong, in words.
    pub fn link(hash: &str, component: &Component, world: &World) -> Result<Self, String> {
        let (engine, shape) = (component.engine(), component.component_type());
        let is_optional = |export: &str| export.starts_with("docket:policy/");
        let found: Vec<_> = shape.exports(engine).map(|(name, _)| name).filter(|name| !is_optional(name)).collect();
        let mismatch = |cause: String| {
            let found = if found.is_empty() { "nothing".into() } else { found.join(", ") };
            format!("{cause}. It exports {found}; expected {}", world.exports.join(", "))
        };
        if !world.exports.iter().all(|wanted| found.contains(wanted)) {
            return Err(mismatch("its exports are wrong".into()));
        }
        let imports: Vec<_> = shape.imports(engine).map(|(name, _)| name).collect();
        if let Some(import) =
            imports.iter().find(|name| FORBIDDEN_IMPORTS.iter().any(|forbidden| name.starts_with(forbidden)))
        {
            let way_out = "a wasm32-wasip1 build always does, so use wasm32-wasip2 or wasm32-unknown-unknown";
            return Err(format!("it imports {import}, and Docket gives no file system and no network ({way_out})"));
        }
        let diff_import = imports.iter().find(|name| name.starts_with("docket:policy/diff@"));
        if let Some(unknown) = diff_import.and_then(|import| added_lines::unknown_function(component, import)) {
            return Err(format!("it imports {unknown}, which this Docket's contract does not have"));
        }
        let link = || {
            let mut linker = wasi::linker(component)?;
            diff_import.map_or(Ok(()), |import| added_lines::define(&mut linker, import))?;
            let linked = linker.instantiate_pre(component)?;
            (world.check_types)(&linked, Guest::default().into_store(engine, Budget::for_bytes(0))?)?;
            wasmtime::Result::<_>::Ok(linked)
        };
        let linked = link().map_err(|error| mismatch(format!("{error:#}")))?;
        Ok(Self { hash: hash.into(), reads_diff: diff_import.is_some(), ready: linked })
    }

    /// Finds a function by its name, or by its interface and its name with `#` between.
    pub fn export(&self, name: &str) -> Option<ComponentExportIndex> {
        name.split('#')
            .try_fold(None, |parent, part| self.ready.component().get_export_index(parent.as_ref(), part).map(Some))?
    }

    /// The generated bindings would check the types of all the exports on each instantiation.
    pub fn call<Arguments, T>(
        &self,
        guest: Guest,
        export: &str,
        budget: Budget,
        arguments: Arguments,
    ) -> Result<T, String>
    where
        Arguments: ComponentNamedList + Lower,
        (T,): ComponentNamedList + Lift,
    {
        let mut store = guest.into_store(self.ready.engine(), budget).map_err(|error| error.to_string())?;
        let export = self.export(export).ok_or_else(|| format!("it does not export {export}"))?;
        let instance = self.ready.instantiate(&mut store);
        let function = instance.and_then(|instance| instance.get_typed_func::<Arguments, (T,)>(&mut store, export));
        let called = function.and_then(|function| function.call(&mut store, arguments));
        called.map(|(result,)| result).map_err(|error| explain(&error, store.data()))
    }
}
