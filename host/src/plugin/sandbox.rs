//! What a plugin can reach: an empty WASI, and questions about the folders that it was granted.

use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use wasmtime::component::{Component, HasSelf, InstancePre, Linker, Resource, ResourceTable};
use wasmtime::{Store, StoreLimits, StoreLimitsBuilder, Trap, UpdateDeadline};
use wasmtime_wasi::p2::DynPollable;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::pipe::MemoryOutputPipe;
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::engine::{self, ENGINE};
use super::wit::questions::{self, Unanswered};
use crate::config::{Grants, folders};
use crate::event::Redactor;
use crate::{files, process, text};

/// Hundreds of times what the largest event takes, and short enough that a loop is soon reported.
/// It counts processor time, so that a busy machine is not taken for a faulty plugin.
const CALL_DEADLINE: Duration = Duration::from_secs(2);
/// Room for the largest event, its parsed form and a copy.
const MAX_MEMORY_BYTES: usize = 256 << 20;
const MAX_RETURNED_BYTES: usize = 64 << 20;
const MAX_ANSWERED_BYTES: u32 = 4 << 20;

pub struct Sandbox {
    wasi: WasiCtx,
    resources: ResourceTable,
    limits: StoreLimits,
    /// Kept only to explain a fault, since a panic's message goes there.
    stderr: MemoryOutputPipe,
    redactor: Redactor,
    grants: Grants,
    /// The thread's processor time at the present call's first tick.
    busy_since: Option<Duration>,
}

pub fn link(component: &Component) -> wasmtime::Result<InstancePre<Sandbox>> {
    // Most components import only these, and linking the rest takes as long as loading one.
    static USUAL: LazyLock<Linker<Sandbox>> = LazyLock::new(|| linker(usual_wasi));
    static WHOLE: LazyLock<Linker<Sandbox>> = LazyLock::new(|| linker(wasmtime_wasi::p2::add_to_linker_sync));
    USUAL.instantiate_pre(component).or_else(|_| WHOLE.instantiate_pre(component))
}

fn linker(add_wasi: fn(&mut Linker<Sandbox>) -> wasmtime::Result<()>) -> Linker<Sandbox> {
    let mut linker = Linker::new(&ENGINE);
    let linked = add_wasi(linker.allow_shadowing(true))
        .and_then(|()| monotonic_clock::add_to_linker::<_, HasSelf<_>>(&mut linker, |sandbox| sandbox))
        .and_then(|()| questions::add_to_linker::<_, HasSelf<_>>(&mut linker, |sandbox| sandbox));
    linked.expect("shadowing is allowed");
    linker
}

fn usual_wasi(linker: &mut Linker<Sandbox>) -> wasmtime::Result<()> {
    use wasmtime_wasi::cli::{WasiCli, WasiCliView};
    use wasmtime_wasi::p2::bindings::{cli, io, random, sync};
    use wasmtime_wasi::random::{WasiRandom, WasiRandomView};

    io::error::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| &mut sandbox.resources)?;
    sync::io::poll::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| &mut sandbox.resources)?;
    sync::io::streams::add_to_linker::<_, HasSelf<_>>(linker, |sandbox| &mut sandbox.resources)?;
    random::insecure_seed::add_to_linker::<_, WasiRandom>(linker, Sandbox::random)?;
    macro_rules! add {
        ($($interface:ident)+) => { $(cli::$interface::add_to_linker::<_, WasiCli>(linker, Sandbox::cli)?;)+ };
    }
    add!(environment exit stdin stdout stderr terminal_input terminal_output terminal_stdin terminal_stdout terminal_stderr);
    Ok(())
}

/// A store for one instance.
pub fn store(grants: &Grants, redactor: Redactor) -> Store<Sandbox> {
    let stderr = MemoryOutputPipe::new(64 << 10);
    let mut wasi = WasiCtx::builder();
    wasi.stderr(stderr.clone()).allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false).max_random_size(1 << 20);
    let limits = StoreLimitsBuilder::new()
        .memory_size(MAX_MEMORY_BYTES)
        .memories(1)
        .table_elements(100_000)
        .tables(16)
        .instances(64);
    let limits = limits.trap_on_grow_failure(true).build();
    let mut resources = ResourceTable::new();
    resources.set_max_capacity(1000);
    let mut store = Store::new(
        &ENGINE,
        Sandbox { wasi: wasi.build(), resources, limits, stderr, redactor, grants: grants.clone(), busy_since: None },
    );
    store.limiter(|sandbox| &mut sandbox.limits);
    store.epoch_deadline_callback(|mut store| {
        let now = process::thread_time();
        let busy = now - *store.data_mut().busy_since.get_or_insert(now);
        Ok(if busy < CALL_DEADLINE { UpdateDeadline::Continue(1) } else { UpdateDeadline::Interrupt })
    });
    store.set_hostcall_fuel(MAX_RETURNED_BYTES);
    store
}

/// Makes one call under the deadline. An error says what the plugin did.
pub fn call<T>(
    store: &mut Store<Sandbox>,
    call: impl FnOnce(&mut Store<Sandbox>) -> wasmtime::Result<T>,
) -> Result<T, String> {
    store.data_mut().busy_since = None;
    store.set_epoch_deadline(1);
    engine::timed(|| call(store)).map_err(|error| {
        let cause = error.root_cause().to_string();
        let said = store.data().stderr.contents();
        let said = String::from_utf8_lossy(&said);
        match (error.downcast_ref(), said.rsplit_once("panicked at ")) {
            (Some(Trap::Interrupt), _) => format!("did not return within {}", text::duration(CALL_DEADLINE)),
            (_, Some((_, panic))) => {
                let panic = panic.split("note: ").next().unwrap_or(panic);
                format!("panicked at {}", store.data().redactor.redact(panic).one_line(300))
            }
            _ if cause.contains("growing memory") => {
                format!("asked for more than {} MiB of memory", MAX_MEMORY_BYTES >> 20)
            }
            _ if cause.contains("too much data") => format!("returned more than {} MiB", MAX_RETURNED_BYTES >> 20),
            _ => format!("was stopped: {cause}"),
        }
    })
}

impl WasiView for Sandbox {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.resources }
    }
}

/// A clock that stands still, since no deadline can end a sleep inside the host.
impl monotonic_clock::Host for Sandbox {
    fn now(&mut self) -> wasmtime::Result<u64> {
        Ok(0)
    }

    fn resolution(&mut self) -> wasmtime::Result<u64> {
        Ok(1)
    }

    fn subscribe_instant(&mut self, _: u64) -> wasmtime::Result<Resource<DynPollable>> {
        self.subscribe_duration(0)
    }

    fn subscribe_duration(&mut self, _: u64) -> wasmtime::Result<Resource<DynPollable>> {
        wasmtime::bail!("it tried to sleep")
    }
}

impl Sandbox {
    fn granted(&self, path: &str, anywhere: bool) -> Result<PathBuf, Unanswered> {
        let path = folders::expand_home(path);
        let real = Some(&path).filter(|path| path.is_absolute()).and_then(|path| files::resolve(path).ok());
        let covers = |root: &String| match root.strip_prefix("**/") {
            Some(ending) => path.is_absolute() && path.ends_with(ending),
            None => files::resolve(&folders::expand_home(root))
                .is_ok_and(|root| real.as_ref().is_some_and(|real| real.starts_with(root))),
        };
        if anywhere || self.grants.read.iter().any(covers) {
            real.ok_or(Unanswered::Unreadable)
        } else {
            Err(Unanswered::NotGranted)
        }
    }
}

impl questions::Host for Sandbox {
    fn read_file(&mut self, path: String, max_bytes: u32) -> Result<Vec<u8>, Unanswered> {
        let (path, wanted) = (self.granted(&path, false)?, u64::from(max_bytes.min(MAX_ANSWERED_BYTES)));
        let tail = files::open_without_waiting(&path).and_then(|mut file| {
            file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(wanted)))?;
            files::read_bounded(file.take(wanted), wanted)
        });
        tail.map_err(|error| {
            if error.kind() == io::ErrorKind::NotFound { Unanswered::NotFound } else { Unanswered::Unreadable }
        })
    }

    fn resolve_path(&mut self, path: String) -> Result<String, Unanswered> {
        let real = self.granted(&path, self.grants.resolve)?;
        real.to_str().map(|_| files::with_slashes(&real)).ok_or(Unanswered::Unreadable)
    }
}
