//! The little of WASI that language runtimes touch on their own. Every other import traps.

use wasmtime::component::{Component, Linker, Resource, Val};
use wasmtime::{StoreContextMut, bail};

use super::linked::Guest;
use crate::base::limits::GUEST_STDERR_BYTES;

type StandIn = fn(StoreContextMut<Guest>, &[Val]) -> wasmtime::Result<Option<Val>>;

const STAND_INS: &[(&str, &str, StandIn)] = &[
    ("wasi:cli/environment", "get-environment", empty_list),
    ("wasi:cli/environment", "get-arguments", empty_list),
    ("wasi:cli/stderr", "get-stderr", handle),
    ("wasi:cli/stdout", "get-stdout", |_, _| bail!("it printed to standard output, which a policy does not have")),
    ("wasi:cli/terminal-stderr", "get-terminal-stderr", |_, _| Ok(Some(Val::Option(None)))),
    ("wasi:clocks/monotonic-clock", "now", |_, _| Ok(Some(Val::U64(0)))),
    ("wasi:clocks/wall-clock", "now", epoch),
    ("wasi:io/poll", "[method]pollable.block", |_, _| Ok(None)),
    ("wasi:io/streams", "[method]output-stream.blocking-flush", |_, _| Ok(Some(Val::Result(Ok(None))))),
    ("wasi:io/streams", "[method]output-stream.blocking-write-and-flush", capture),
    ("wasi:io/streams", "[method]output-stream.check-write", room),
    ("wasi:io/streams", "[method]output-stream.subscribe", handle),
    ("wasi:io/streams", "[method]output-stream.write", capture),
    ("wasi:random/insecure-seed", "insecure-seed", |_, _| Ok(Some(Val::Tuple(vec![Val::U64(1), Val::U64(2)])))),
];

fn empty_list(_: StoreContextMut<Guest>, _: &[Val]) -> wasmtime::Result<Option<Val>> {
    Ok(Some(Val::List(vec![])))
}

fn epoch(_: StoreContextMut<Guest>, _: &[Val]) -> wasmtime::Result<Option<Val>> {
    Ok(Some(Val::Record(vec![("seconds".into(), Val::U64(0)), ("nanoseconds".into(), Val::U32(0))])))
}

fn handle(store: StoreContextMut<Guest>, _: &[Val]) -> wasmtime::Result<Option<Val>> {
    Ok(Some(Val::Resource(Resource::<()>::new_own(0).try_into_resource_any(store)?)))
}

fn room(_: StoreContextMut<Guest>, _: &[Val]) -> wasmtime::Result<Option<Val>> {
    Ok(Some(Val::Result(Ok(Some(Box::new(Val::U64(GUEST_STDERR_BYTES as u64)))))))
}

fn capture(mut store: StoreContextMut<Guest>, arguments: &[Val]) -> wasmtime::Result<Option<Val>> {
    let [_, Val::List(bytes)] = arguments else { bail!("it wrote something other than bytes") };
    let stderr = &mut store.data_mut().stderr;
    if stderr.len() + bytes.len() > GUEST_STDERR_BYTES {
        bail!("it printed too much");
    }
    stderr.extend(bytes.iter().filter_map(|byte| if let Val::U8(byte) = byte { Some(*byte) } else { None }));
    Ok(Some(Val::Result(Ok(None))))
}

/// Host calls burn no fuel of their own, so a loop of them would outlast any budget.
const FUEL_PER_CALL: u64 = 100_000;

pub fn linker(component: &Component) -> wasmtime::Result<Linker<Guest>> {
    let mut linker = Linker::new(component.engine());
    linker.allow_shadowing(true).define_unknown_imports_as_traps(component)?;
    for (import, _) in component.component_type().imports(component.engine()) {
        let interface = import.split('@').next().unwrap_or(import);
        for &(_, function, stand_in) in STAND_INS.iter().filter(|(name, ..)| *name == interface) {
            linker.instance(import)?.func_new(function, move |mut store, _, arguments, results| {
                store.set_fuel(store.get_fuel()?.saturating_sub(FUEL_PER_CALL))?;
                let borrowed = arguments
                    .iter()
                    .filter_map(|argument| if let Val::Resource(held) = argument { Some(held) } else { None });
                for resource in borrowed {
                    resource.resource_drop(&mut store)?;
                }
                if let (Some(value), [result]) = (stand_in(store, arguments)?, results) {
                    *result = value;
                }
                Ok(())
            })?;
        }
    }
    Ok(linker)
}
