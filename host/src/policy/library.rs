//! Compiled policies and rules, cached in memory and in the home.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use lru::LruCache;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::rule::RULE_WORLD;
use super::sandbox::{Sandbox, World};
use super::{POLICY_WORLD, Policy, Rule, Transcript, engine, failed};
use crate::digest;
use crate::failure::{Failure, Result};
use crate::home::{Home, write_atomically};

const BUILT_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/policy.wasm"));
/// For the writer thread, and for the built-in policy's resident instance.
const RESERVED_SLOTS: usize = 2;
const KEPT_IN_MEMORY: NonZero<usize> = NonZero::new(64).unwrap();

pub fn built_in_bytes() -> &'static [u8] {
    BUILT_IN
}

pub struct Library {
    home: Home,
    engine: OnceLock<Result<Engine>>,
    built_in: OnceLock<Result<Policy>>,
    loaded: Mutex<LruCache<String, Sandbox>>,
    transcript: Option<Arc<Transcript>>,
    spare_slots: Arc<Semaphore>,
}

impl Library {
    pub fn new(home: Home) -> Self {
        Self {
            home,
            engine: OnceLock::new(),
            built_in: OnceLock::new(),
            loaded: Mutex::new(LruCache::new(KEPT_IN_MEMORY)),
            transcript: None,
            spare_slots: Arc::new(Semaphore::new(engine::SLOTS as usize - RESERVED_SLOTS)),
        }
    }

    /// Has every call into its policies written down.
    pub fn recording(self, transcript: Option<Arc<Transcript>>) -> Self {
        Self { transcript, ..self }
    }

    fn policy(&self, sandbox: Result<Sandbox>) -> Result<Policy> {
        Ok(Policy { sandbox: sandbox?, resident: None, transcript: self.transcript.clone() })
    }

    pub fn built_in(&self) -> Result<Policy> {
        let load = || Ok(Policy { resident: Some(Arc::default()), ..self.admit(BUILT_IN)? });
        self.built_in.get_or_init(load).clone()
    }

    /// Leave to run one instance at a time off the writer thread.
    pub async fn spare_slot(&self) -> OwnedSemaphorePermit {
        self.spare_slots.clone().acquire_owned().await.expect("it is never closed")
    }

    /// The policy with this hash, or the built-in one for none.
    pub fn get(&self, hash: Option<&str>, bytes: impl FnOnce(&str) -> Result<Vec<u8>>) -> Result<Policy> {
        hash.map_or_else(|| self.built_in(), |hash| self.policy(self.load(hash, &POLICY_WORLD, bytes)))
    }

    pub fn rule(&self, hash: &str, bytes: impl FnOnce(&str) -> Result<Vec<u8>>) -> Result<Rule> {
        self.load(hash, &RULE_WORLD, bytes).map(Rule)
    }

    /// Compiles and links a component, or says why it is not a policy.
    pub fn admit(&self, wasm: &[u8]) -> Result<Policy> {
        self.policy(self.link(wasm, &POLICY_WORLD))
    }

    pub fn admit_rule(&self, wasm: &[u8]) -> Result<Rule> {
        self.link(wasm, &RULE_WORLD).map(Rule)
    }

    /// Whether it is meant as a rule, sound or not.
    pub fn exports_a_rule(&self, wasm: &[u8]) -> bool {
        let compiled = self.engine().ok().and_then(|engine| self.compile(engine, &digest::hex(wasm), wasm).ok());
        compiled.is_some_and(|it| RULE_WORLD.exports.iter().all(|name| it.get_export_index(None, *name).is_some()))
    }

    fn engine(&self) -> Result<&Engine> {
        let create = || engine::new().map_err(|error| Failure::internal(format_args!("{error:#}")));
        self.engine.get_or_init(create).as_ref().map_err(Clone::clone)
    }

    fn load(&self, hash: &str, world: &World, bytes: impl FnOnce(&str) -> Result<Vec<u8>>) -> Result<Sandbox> {
        let known = self.loaded.lock().get(hash).filter(|known| known.world == world.name).cloned();
        known.map_or_else(
            || self.link(&bytes(hash)?, world).map_err(|failure| failed(failure.message.trim_end_matches('.'))),
            Ok,
        )
    }

    fn link(&self, wasm: &[u8], world: &World) -> Result<Sandbox> {
        let hash = digest::hex(wasm);
        let compiled = self.compile(self.engine()?, &hash, wasm).map_err(|error| format!("{error:#}"));
        let sandbox = compiled.and_then(|compiled| Sandbox::link(&hash, &compiled, world)).map_err(|cause| {
            let hint = format!("Build a component for the world docket:policy/{}@0.1.0. `docket policy add` takes rules, and `use` takes policies.", world.name);
            Failure::new("invalid_component", format!("This is not a {} component: {cause}.", world.name), hint)
        })?;
        self.loaded.lock().put(hash, sandbox.clone());
        Ok(sandbox)
    }

    fn compile(&self, engine: &Engine, hash: &str, wasm: &[u8]) -> wasmtime::Result<Component> {
        let path = self.cache_path(engine, hash);
        if let Some(component) = read_compiled(engine, &path) {
            return Ok(component);
        }
        // Windows that start together compile once.
        let _turn = self.home.lock_file(format!("compile-{}", &hash[..16])).and_then(|lock| lock.wait());
        if let Some(component) = read_compiled(engine, &path) {
            return Ok(component);
        }
        wasmtime::ensure!(
            Engine::detect_precompiled(wasm).is_none(),
            "it is compiled code, which Docket never accepts"
        );
        wasmtime::ensure!(wasm.starts_with(b"\0asm"), "it is not WebAssembly");
        let component = Component::from_binary(engine, wasm)?;
        let mut code = component.serialize()?;
        code.extend(digest::bytes(&code));
        if let Err(failure) = self.home.directory("cache").and_then(|_| write_atomically(&path, &code)) {
            tracing::warn!("compiled code is not cached: {failure}");
        }
        drop(code);
        return_free_memory();
        Ok(component)
    }

    fn cache_path(&self, engine: &Engine, hash: &str) -> PathBuf {
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        self.home.join("cache").join(format!("{hash}-{:016x}.cwasm", settings.finish()))
    }
}

#[allow(unsafe_code)]
fn read_compiled(engine: &Engine, path: &Path) -> Option<Component> {
    let file = std::fs::read(path).ok()?;
    let (code, _) = file.split_last_chunk::<32>().filter(|(code, checksum)| digest::bytes(code) == **checksum)?;
    // SAFETY: only `compile` writes to this owner-only directory, and the checksum shows the file is whole.
    unsafe { Component::deserialize(engine, code) }.ok()
}

/// Compiling needs several times what an idle server does, and the allocator would keep it.
#[allow(unsafe_code)]
fn return_free_memory() {
    // SAFETY: it takes no pointer and may be called from any thread at any time.
    unsafe { libmimalloc_sys::mi_collect(true) }
}
