//! A flow's own time for a stage.

use std::fs::File;
use std::io::Write;
use std::time::Instant;

use sha2::{Digest, Sha256};

use crate::measure::{limit, median_ms, once};
use crate::support::*;

const STAGES: usize = 40;

pub fn run() {
    let home = Home::new();
    let stage = |index: usize| {
        let after = index.checked_sub(1).map_or("scope".into(), |earlier| format!("s{earlier}"));
        format!(
            "[stages.s{index}]\nkind = 'check'\ncommand = ['/bin/echo', '{{}}']\nschema = {{}}\nafter = ['{after}']\n"
        )
    };
    home.write("work/chain.toml", (0..STAGES).map(stage).collect::<String>());
    let whole = median_ms(5, || {
        let _ = std::fs::remove_dir_all(home.path("work/run"));
        home.flow("new", &["--recipe", "chain.toml", "--execution", "synthetic"]).success();
        home.decide(&home.flow_status(), "approve").success();
        once(&mut home.command(&["flow", "run", "run"])).time / STAGES as u32
    });
    let timed = |act: &mut dyn FnMut()| {
        median_ms(11, || {
            let began = Instant::now();
            act();
            began.elapsed()
        })
    };
    // Once for the whole run.
    let hashing = timed(&mut || {
        let mut binary = std::io::BufReader::with_capacity(256 << 10, File::open(LAUNCHER).unwrap());
        std::io::copy(&mut binary, &mut Sha256::new()).unwrap();
    }) / STAGES as f64;
    let mut file = File::create(home.path("work/synced")).unwrap();
    let syncs = 2.0 * timed(&mut || file.write_all(&[0; 500]).and_then(|()| file.sync_data()).unwrap());
    let program = median_ms(21, || once(&mut home.program("/bin/echo")).time);
    let label = format!("Flow: a stage, apart from hashing ({hashing:.1} ms), syncs ({syncs:.1} ms) and its program");
    limit(&label, whole - hashing - syncs - program, 10.0, "ms");
}
