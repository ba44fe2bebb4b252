//! Ways to misbehave that are open to both a policy and a rule.

use std::hint::black_box;

use super::Refusal;

/// Returns only if `fault` is a refusal, or no fault at all.
pub fn commit(fault: &str) -> Option<Refusal> {
    let refusal = |code: &str, message| Some(Refusal { code: code.into(), message, hint: "Stop.".into() });
    match fault {
        "loop" => forever(|| ()),
        "panic" => panic!("as asked"),
        "allocate" => forever(|| Vec::<u8>::with_capacity(1 << 20).leak()),
        "fill" => {
            let mut block = vec![0_u8; 16 << 20];
            forever(|| black_box(&mut block).fill(1))
        }
        "recurse" => recurse(),
        "print" => println!("a banner from the component"),
        "chatter" => forever(|| eprintln!("still here")),
        "call" => forever(std::time::Instant::now),
        "shout" => return refusal("loud", "x".repeat(24 << 20)),
        "ramble" => return refusal("wordy", "é".repeat(1 << 20)),
        "alarm" => return refusal("store_corrupt", "The store is damaged.".into()),
        _ => {}
    }
    refusal(fault.strip_prefix("refuse:")?, "No.".into())
}

pub fn forever<T>(mut step: impl FnMut() -> T) -> ! {
    loop {
        black_box(step());
    }
}

fn recurse() {
    if black_box(true) {
        recurse();
    }
    // Work after the call keeps it from becoming a loop.
    black_box(());
}
