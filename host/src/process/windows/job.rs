//! A job object: a process, and all that it goes on to start.

use std::os::windows::io::{AsRawHandle, OwnedHandle, RawHandle};
use std::{io, ptr};

use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation,
    QueryInformationJobObject, SetInformationJobObject, TerminateJobObject,
};

use super::system::KILLED;
use super::{checked, owned, wide};
use crate::process::Pid;

type Limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION;
const LISTED_MEMBERS: usize = 1000;

pub struct Job(OwnedHandle);

impl Job {
    /// Makes the job of this name, or opens it. Its members end when the last handle on it closes.
    pub fn named(name: &str) -> io::Result<Self> {
        // SAFETY: the name outlives the call, and the handle is new.
        let job = Self(unsafe { owned(CreateJobObjectW(ptr::null(), wide(name).as_ptr())) }?);
        job.set_limits(JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE).map(|()| job)
    }

    fn set_limits(&self, flags: u32) -> io::Result<()> {
        let mut limits = Limits::default();
        limits.BasicLimitInformation.LimitFlags = flags;
        let (class, size) = (JobObjectExtendedLimitInformation, size_of::<Limits>() as u32);
        // SAFETY: the call is given that class's structure, and its size.
        checked(unsafe { SetInformationJobObject(self.0.as_raw_handle(), class, (&raw const limits).cast(), size) })
    }

    /// # Safety
    /// `T` must be the plain C structure of that class.
    unsafe fn query<T>(&self, class: i32, mut found: T) -> T {
        let (job, size) = (self.0.as_raw_handle(), size_of::<T>() as u32);
        // SAFETY: the call is given the true size.
        unsafe { QueryInformationJobObject(job, class, (&raw mut found).cast(), size, ptr::null_mut()) };
        found
    }

    pub fn add(&self, process: RawHandle) -> io::Result<()> {
        // SAFETY: the call takes any value, and fails on one that is no process's handle.
        checked(unsafe { AssignProcessToJobObject(self.0.as_raw_handle(), process) })
    }

    pub fn members(&self) -> Vec<Pid> {
        #[repr(C)]
        struct List([u32; 2], [usize; LISTED_MEMBERS]);
        // SAFETY: that is the class's structure: two counts, and then the ids.
        let List([_, count], ids) = unsafe { self.query(JobObjectBasicProcessIdList, List([0; 2], [0; _])) };
        ids.into_iter().take(count as usize).filter_map(|id| Pid::try_from(id as i64).ok()).collect()
    }

    pub fn peak_memory_kb(&self) -> u64 {
        // SAFETY: that is the class's structure.
        unsafe { self.query(JobObjectExtendedLimitInformation, Limits::default()) }.PeakProcessMemoryUsed as u64 / 1024
    }

    /// Lets the members outlive the job.
    pub fn release(&self) {
        let _ = self.set_limits(0);
    }

    pub fn kill(&self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), KILLED) };
    }
}
