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

use super::linked::{Linked, World};
use super::policy::POLICY_WORLD;
use super::rule::RULE_WORLD;
use super::{Policy, Rule, Transcript, engine, failed};
use crate::base::failure::{Failure, Result};
use crate::base::home::{Home, has_extension, remove_if_present, write_atomically};
use crate::base::{clock, digest, limits};

const BUILT_IN: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/policy.wasm"));
const CACHE: &str = "cache";
/// For the writer thread, and for the built-in policy's resident instance.
const RESERVED_SLOTS: usize = 2;
const KEPT_IN_MEMORY: NonZero<usize> = NonZero::new(256).unwrap();

pub fn built_in_bytes() -> &'static [u8] {
    BUILT_IN
}

/// The code of the failure for a component that would have to be compiled where that is not allowed.
pub const NOT_LOADED: &str = "not_loaded";

/// Where a user's component may come from.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// This reads its bytes by their hash, and they are compiled if need be.
    Store(&'a dyn Fn(&str) -> Result<Option<Vec<u8>>>),
    /// Only what this process has loaded already.
    Memory,
    /// Nowhere: only the built-in policy may run.
    Nowhere,
}

#[derive(Clone)]
enum Loaded {
    Policy(Arc<Policy>),
    Rule(Rule),
    /// With the reason, so that it is not compiled again for each command.
    Broken(String),
}

/// The policies and rules that this process has compiled.
pub struct Components {
    home: Home,
    engine: OnceLock<Result<Engine>>,
    built_in: OnceLock<Result<Arc<Policy>>>,
    /// By world and hash.
    loaded: Mutex<LruCache<(&'static str, String), Loaded>>,
    transcript: Option<Arc<Transcript>>,
    after_compiling: fn(),
    spare_slots: Arc<Semaphore>,
}

impl Components {
    /// Compiled code is kept in `home`.
    pub fn new(home: Home) -> Self {
        Self {
            home,
            engine: OnceLock::new(),
            built_in: OnceLock::new(),
            loaded: Mutex::new(LruCache::new(KEPT_IN_MEMORY)),
            transcript: None,
            after_compiling: || {},
            spare_slots: Arc::new(Semaphore::new(engine::SLOTS as usize - RESERVED_SLOTS)),
        }
    }

    /// Has every call into its policies' required exports written down.
    pub fn recording(self, transcript: Option<Arc<Transcript>>) -> Self {
        Self { transcript, ..self }
    }

    /// Compiling needs several times the memory that an idle server does. `hook` can give that back.
    pub fn after_compiling(self, hook: fn()) -> Self {
        Self { after_compiling: hook, ..self }
    }

    pub fn built_in(&self) -> Result<Arc<Policy>> {
        let load = || Ok(Policy::new(self.link(BUILT_IN, &POLICY_WORLD)?, None, self.transcript.clone()));
        self.built_in.get_or_init(load).clone()
    }

    /// The policy with this hash, or the built-in one for none, if it needs no loading.
    pub fn if_loaded(&self, hash: Option<&str>) -> Option<Arc<Policy>> {
        (hash.is_some() || self.built_in.get().is_some()).then(|| self.policy(hash, Source::Memory).ok())?
    }

    /// False until this process has met a component of the user's.
    pub fn has_users(&self) -> bool {
        !self.loaded.lock().is_empty()
    }

    /// Leave to run one instance at a time off the writer thread.
    pub async fn spare_slot(&self) -> OwnedSemaphorePermit {
        self.spare_slots.clone().acquire_owned().await.expect("it is never closed")
    }

    /// The policy with this hash, or the built-in one for none.
    pub fn policy(&self, hash: Option<&str>, source: Source) -> Result<Arc<Policy>> {
        let Some(hash) = hash else { return self.built_in() };
        match self.load(hash, &POLICY_WORLD, source)? {
            Loaded::Policy(policy) => Ok(policy),
            Loaded::Broken(cause) => Err(failed(cause)),
            Loaded::Rule(_) => unreachable!("it was loaded as a policy"),
        }
    }

    /// The inner error says why the rule does not load.
    pub fn rule(&self, hash: &str, source: Source) -> Result<Result<Rule, String>> {
        Ok(match self.load(hash, &RULE_WORLD, source)? {
            Loaded::Rule(rule) => Ok(rule),
            Loaded::Broken(cause) => Err(cause),
            Loaded::Policy(_) => unreachable!("it was loaded as a rule"),
        })
    }

    /// Compiles and links a component, or says why it is not a policy.
    pub fn admit(&self, wasm: &[u8]) -> Result<Arc<Policy>> {
        let policy = Policy::new(self.link(wasm, &POLICY_WORLD)?, Some(self.built_in()?), self.transcript.clone());
        self.loaded.lock().put((POLICY_WORLD.name, policy.hash().into()), Loaded::Policy(policy.clone()));
        Ok(policy)
    }

    pub fn admit_rule(&self, wasm: &[u8]) -> Result<Rule> {
        let rule = Rule(self.link(wasm, &RULE_WORLD)?);
        self.loaded.lock().put((RULE_WORLD.name, rule.hash().into()), Loaded::Rule(rule.clone()));
        Ok(rule)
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

    fn load(&self, hash: &str, world: &World, source: Source) -> Result<Loaded> {
        let key = (world.name, hash.to_owned());
        let known = self.loaded.lock().get(&key).cloned();
        let wasm = match (known, source) {
            (Some(known), Source::Store(_) | Source::Memory) => return Ok(known),
            (None, Source::Store(read)) => read(hash)?,
            _ => {
                let failure =
                    Failure::new(NOT_LOADED, "The rules kept changing, and nothing was written.", "Try again.");
                return Err(failure.with("hash", hash).with("world", world.name));
            }
        };
        let admitted = match wasm.filter(|wasm| digest::hex(wasm) == hash) {
            None => Ok(Loaded::Broken("it is missing from the store, or its bytes have changed".into())),
            Some(wasm) if world.name == RULE_WORLD.name => self.admit_rule(&wasm).map(Loaded::Rule),
            Some(wasm) => self.admit(&wasm).map(Loaded::Policy),
        };
        let loaded = admitted.unwrap_or_else(|failure| Loaded::Broken(failure.message.trim_end_matches('.').into()));
        self.loaded.lock().put(key, loaded.clone());
        Ok(loaded)
    }

    /// Loads the component that a `NOT_LOADED` failure names.
    pub fn load_missing(&self, failure: &Failure, source: Source) -> Result {
        let world = if failure.data["world"] == RULE_WORLD.name { &RULE_WORLD } else { &POLICY_WORLD };
        self.load(failure.data["hash"].as_str().unwrap_or_default(), world, source).map(drop)
    }

    /// Has the components that did not load tried again, as after a repair.
    pub fn forget_broken(&self) {
        let mut loaded = self.loaded.lock();
        let broken = loaded.iter().filter(|(_, loaded)| matches!(loaded, Loaded::Broken(_)));
        for key in broken.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            loaded.pop(&key);
        }
    }

    fn link(&self, wasm: &[u8], world: &World) -> Result<Linked> {
        let hash = digest::hex(wasm);
        let compiled = self.compile(self.engine()?, &hash, wasm).map_err(|error| format!("{error:#}"));
        compiled.and_then(|compiled| Linked::link(&hash, &compiled, world)).map_err(|cause| {
            let hint = format!("Build a component for the world docket:policy/{}@0.1.0. `docket policy add` takes rules, and `use` takes policies.", world.name);
            Failure::new("invalid_component", format!("This is not a {} component: {cause}.", world.name), hint)
        })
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
        let cached = self.home.directory(CACHE).and_then(|_| write_atomically(&path, &code));
        if let Err(failure) = cached.and_then(|()| self.remove_unused_code()) {
            tracing::info!("compiled code is not cached: {failure}");
        }
        drop(code);
        (self.after_compiling)();
        Ok(component)
    }

    /// Removes compiled code that has gone unused, such as another version's. It is compiled again if it is needed.
    pub fn remove_unused_code(&self) -> Result {
        let mut files = self.home.listed(CACHE, "");
        files.retain(|(_, path)| has_extension(path, "cwasm"));
        let age = |at: u64| clock::now().abs_diff(at);
        files.sort_by_cached_key(|(at, _)| age(*at));
        let is_kept = |place, at| place < limits::COMPILED_COMPONENTS_KEPT && age(at) <= limits::UNUSED_KEPT_FOR;
        let mut unused = files.iter().enumerate().filter(|(place, (at, _))| !is_kept(*place, *at));
        unused.try_for_each(|(_, (_, path))| remove_if_present(path))
    }

    fn cache_path(&self, engine: &Engine, hash: &str) -> PathBuf {
        let mut settings = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut settings);
        self.home.join(CACHE).join(format!("{hash}-{:016x}.cwasm", settings.finish()))
    }
}

#[allow(unsafe_code)]
fn read_compiled(engine: &Engine, path: &Path) -> Option<Component> {
    let file = std::fs::read(path).ok()?;
    let (code, _) = file.split_last_chunk::<32>().filter(|(code, checksum)| digest::bytes(code) == **checksum)?;
    // Its time tells `remove_unused_code` that it is in use.
    let _ = std::fs::File::options()
        .write(true)
        .open(path)
        .and_then(|file| file.set_modified(std::time::SystemTime::now()));
    // SAFETY: only `compile` writes to this owner-only directory, and the checksum shows the file is whole.
    unsafe { Component::deserialize(engine, code) }.ok()
}
