//! The rollouts in a private home, read and copied into the evidence as they grow. The main thread
//! has the first, and each subagent one more.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use usage::sessions::clients::codex::RolloutReader;
use usage::sessions::{Arguments, GrowingFile, Session};

pub(super) struct Rollouts {
    folder: PathBuf,
    evidence: PathBuf,
    found: Vec<PathBuf>,
    /// Never empty: the main one is there before its file is.
    threads: Vec<Thread>,
}

struct Thread {
    reader: RolloutReader,
    file: Option<GrowingFile>,
    copy: File,
}

impl Thread {
    fn new(copy: &Path) -> io::Result<Self> {
        let reader = RolloutReader::new(Arguments::Harmless);
        Ok(Self { reader, file: None, copy: File::create(copy)? })
    }
}

impl Rollouts {
    pub(super) fn new(folder: PathBuf, evidence: &Path) -> io::Result<Self> {
        let threads = vec![Thread::new(&evidence.join("rollout.jsonl"))?];
        Ok(Self { folder, evidence: evidence.to_owned(), found: Vec::new(), threads })
    }

    pub(super) fn main(&self) -> &RolloutReader {
        &self.threads[0].reader
    }

    pub(super) fn main_mut(&mut self) -> &mut RolloutReader {
        &mut self.threads[0].reader
    }

    pub(super) fn sessions(&self) -> Vec<&Session> {
        self.threads.iter().map(|thread| &thread.reader.session).collect()
    }

    /// Reads what has been written since, and shows each line to `inspect`.
    pub(super) fn read_new(&mut self, mut inspect: impl FnMut(&str)) -> io::Result<()> {
        self.find_new()?;
        for Thread { reader, file, copy } in &mut self.threads {
            let (Some(file), mut lines) = (file, String::new()) else { continue };
            file.read_on(|line| {
                reader.read(line);
                inspect(line);
                lines.extend([line, "\n"]);
            })?;
            copy.write_all(lines.as_bytes())?;
        }
        Ok(())
    }

    /// Their names sort by when they began.
    fn find_new(&mut self) -> io::Result<()> {
        for entry in WalkDir::new(&self.folder).sort_by_file_name().into_iter().flatten() {
            let (path, place) = (entry.into_path(), self.found.len());
            if path.extension() != Some("jsonl".as_ref()) || self.found.contains(&path) {
                continue;
            }
            if place > 0 {
                self.threads
                    .push(Thread::new(&self.evidence.join(format!("rollout-{place}.jsonl")))?);
            }
            self.threads[place].file = Some(GrowingFile::at(&path));
            self.found.push(path);
        }
        Ok(())
    }
}
