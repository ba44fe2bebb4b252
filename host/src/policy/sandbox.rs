//! A linked component, and one call into a fresh instance of it.

use std::any::TypeId;
use std::sync::Arc;

use parking_lot::RwLock;
use wasmtime::component::{Component, ComponentNamedList, Instance, InstancePre, Lift, Lower, TypedFunc};
use wasmtime::{Engine, Store, Trap};

use super::added_lines::{self, JudgedDiff};
use super::wasi;
use crate::limits;

/// What one instance can reach.
#[derive(Default)]
pub struct Guest {
    pub stderr: Vec<u8>,
    pub diff: Option<JudgedDiff>,
}

impl Guest {
    fn into_store(self, engine: &Engine, fuel: u64) -> wasmtime::Result<Store<Self>> {
        let mut store = Store::new(engine, self);
        store.set_hostcall_fuel(limits::GUEST_OUTPUT_BYTES);
        store.set_fuel(fuel)?;
        Ok(store)
    }
}

pub struct World {
    pub name: &'static str,
    pub exports: &'static [&'static str],
    pub check_types: fn(&InstancePre<Guest>, Store<Guest>) -> wasmtime::Result<()>,
}

#[derive(Clone)]
pub struct Sandbox {
    pub hash: Arc<str>,
    pub world: &'static str,
    /// Whether it imports the function that reads a diff.
    pub reads_diff: bool,
    linked: InstancePre<Guest>,
    /// Each export that has been called, with the Rust signature that was found to match it.
    checked: Arc<RwLock<Vec<(&'static str, TypeId)>>>,
}

/// Imports that only make sense for reaching outside. A component that has one can never work here.
const FORBIDDEN_IMPORTS: [&str; 3] = ["wasi:filesystem/", "wasi:sockets/", "wasi:http/"];

impl Sandbox {
    /// Fails with what is wrong, in words.
    pub fn link(hash: &str, component: &Component, world: &World) -> Result<Self, String> {
        let (engine, shape) = (component.engine(), component.component_type());
        let found: Vec<_> = shape.exports(engine).map(|(name, _)| name).collect();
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
        let link = || {
            let mut linker = wasi::linker(component)?;
            diff_import.map_or(Ok(()), |import| added_lines::define(&mut linker, import))?;
            let linked = linker.instantiate_pre(component)?;
            (world.check_types)(&linked, Guest::default().into_store(engine, limits::DECISION_FUEL)?)?;
            wasmtime::Result::<_>::Ok(linked)
        };
        let linked = link().map_err(|error| mismatch(format!("{error:#}")))?;
        Ok(Self {
            hash: hash.into(),
            world: world.name,
            reads_diff: diff_import.is_some(),
            linked,
            checked: Arc::default(),
        })
    }

    /// Checks an export's types the first time only. The generated bindings would check every export on each call.
    #[allow(unsafe_code)]
    fn function<Arguments, Results>(
        &self,
        instance: Instance,
        store: &mut Store<Guest>,
        export: &'static str,
    ) -> wasmtime::Result<TypedFunc<Arguments, Results>>
    where
        Arguments: ComponentNamedList + Lower,
        Results: ComponentNamedList + Lift,
    {
        let signature = (export, typeid::of::<(Arguments, Results)>());
        if self.checked.read().contains(&signature)
            && let Some(function) = instance.get_func(&mut *store, export)
        {
            // SAFETY: this export of this component has passed the check below with these types.
            return Ok(unsafe { TypedFunc::new_unchecked(function) });
        }
        let function = instance.get_typed_func(store, export)?;
        self.checked.write().push(signature);
        Ok(function)
    }

    pub fn call<Arguments, T>(
        &self,
        guest: Guest,
        export: &'static str,
        fuel: u64,
        arguments: Arguments,
    ) -> Result<T, String>
    where
        Arguments: ComponentNamedList + Lower,
        (T,): ComponentNamedList + Lift,
    {
        let mut store = guest.into_store(self.linked.engine(), fuel).map_err(|error| error.to_string())?;
        let instance = self.linked.instantiate(&mut store);
        let function = instance.and_then(|instance| self.function::<Arguments, (T,)>(instance, &mut store, export));
        function.and_then(|function| function.call(&mut store, arguments)).map(|(result,)| result).map_err(|error| {
            let cause = match error.downcast_ref::<Trap>() {
                Some(Trap::OutOfFuel) => "it ran past its budget of work".into(),
                _ => error.root_cause().to_string(),
            };
            // Standard error is where a panic explains itself.
            match String::from_utf8_lossy(&store.data().stderr).trim() {
                "" => cause,
                printed => format!("{cause}; it printed: {}", printed.replace('\n', " ")),
            }
        })
    }
}
