//! The fuzzers' checks on the samples and on seeded mutations of them: quick enough for every test run.
//! What a fuzzer finds goes into `samples/`.

use std::fs;
use std::panic::catch_unwind;
use std::path::Path;

use fastrand::Rng;

mod checks {
    pub mod export;
    pub mod extractor;
    pub mod framing;
    pub mod patch;
    pub mod transcript;
}

const PUNCTUATION: &[u8] = b"{}[]\":,\\\n`'/<>0-";

fn mutated(samples: &[Vec<u8>], random: &mut Rng) -> Vec<u8> {
    let mut input = samples[random.usize(..samples.len())].clone();
    for _ in 0..random.usize(1..4) {
        let (at, donor) = (random.usize(..=input.len()), &samples[random.usize(..samples.len())]);
        let from = random.usize(..donor.len());
        let inserted = match random.u8(..4) {
            0 => vec![random.u8(..)],
            1 => vec![PUNCTUATION[random.usize(..PUNCTUATION.len())]],
            2 => donor[from..donor.len().min(from + random.usize(..80))].to_vec(),
            _ => Vec::new(),
        };
        input.splice(at..input.len().min(at + random.usize(..4)), inserted);
    }
    input
}

fn run(name: &str, rounds: usize, check: fn(&[u8])) {
    let folder = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/samples").join(name)).unwrap();
    let mut samples: Vec<_> = folder.map(|entry| fs::read(entry.unwrap().path()).unwrap()).collect();
    samples.sort();
    let mut random = Rng::with_seed(1);
    for input in samples.iter().cloned().chain((0..rounds).map(|_| mutated(&samples, &mut random))) {
        assert!(catch_unwind(|| check(&input)).is_ok(), "on {:?}", String::from_utf8_lossy(&input));
    }
}

#[test]
fn export() {
    run("export", 3000, checks::export::check);
}

#[test]
fn extractor() {
    run("extractor", 20_000, checks::extractor::check);
}

#[test]
fn framing() {
    run("framing", 5000, checks::framing::check);
}

#[test]
fn patch() {
    run("patch", 20_000, checks::patch::check);
}

#[test]
fn transcript() {
    run("transcript", 1500, checks::transcript::check);
}
