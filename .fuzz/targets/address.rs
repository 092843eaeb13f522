#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| agent_system::fuzz::address(data));
