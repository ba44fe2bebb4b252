//! How wasmtime is set up.

use wasmtime::{Config, Enabled, Engine, InstanceAllocationStrategy, PoolingAllocationConfig};

use crate::base::limits::GUEST_MEMORY_BYTES_AT_MOST;

/// Instances alive at once.
pub const SLOTS: u32 = 8;

pub const TABLE_ELEMENTS: usize = 50_000;

pub fn new() -> wasmtime::Result<Engine> {
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(SLOTS)
        .total_memories(SLOTS)
        // More would multiply the cap on memory, and take other instances' slots.
        .max_memories_per_component(1)
        .total_core_instances(SLOTS * 32)
        .total_tables(SLOTS * 4)
        .max_tables_per_module(4)
        .table_elements(TABLE_ELEMENTS)
        .max_memory_size(GUEST_MEMORY_BYTES_AT_MOST)
        // Resetting a few dirty pages by copying beats handing them back to the kernel.
        .linear_memory_keep_resident(2 << 20)
        .table_keep_resident(64 << 10)
        .pagemap_scan(Enabled::Auto);
    let mut config = Config::new();
    config
        .consume_fuel(true)
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false)
        .memory_reservation(GUEST_MEMORY_BYTES_AT_MOST as u64)
        .memory_reservation_for_growth(0)
        .memory_may_move(false)
        .memory_guard_size(64 << 10);
    // Under `ulimit -v` the pool may not fit. Each instance then reserves its own memory, which is slower.
    Engine::new(config.clone().allocation_strategy(InstanceAllocationStrategy::Pooling(pool)))
        .or_else(|_| Engine::new(&config))
}
