//! Gives the crate a hash of its own sources and of those of `base`. The history reads a file again
//! when this has changed, so nobody has to remember to raise a number after mending a reader.

use walkdir::WalkDir;
use xxhash_rust::xxh3::Xxh3;

fn main() -> std::io::Result<()> {
    let mut hash = Xxh3::new();
    for folder in ["src", "../base/src"] {
        println!("cargo::rerun-if-changed={folder}");
        for entry in WalkDir::new(folder).sort_by_file_name() {
            let path = entry?.into_path();
            if path.is_file() {
                hash.update(&std::fs::read(path)?);
            }
        }
    }
    println!("cargo::rustc-env=READER={:016x}", hash.digest());
    Ok(())
}
