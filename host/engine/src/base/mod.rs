//! What every other part uses: errors, limits, the clock, the home and the operating system.

pub mod clock;
pub mod delta;
pub mod digest;
pub mod failure;
pub mod home;
pub mod json_shape;
pub mod limits;
pub mod platform;
pub mod process;
pub mod reply;
pub mod sqlite;
pub mod text;
pub mod typed_json;
