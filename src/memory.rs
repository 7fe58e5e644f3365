//! Stopping a job that runs out of memory, before the kernel kills it with no word and no clean-up.

use std::path::Path;
use std::time::Duration;

use crossbeam_channel::RecvTimeoutError;

use crate::config::Size;
use crate::context::Context;
use crate::error::{Error, Result};

const INTERVAL: Duration = Duration::from_millis(20);

/// Does `work`, and fails the job if meanwhile the process outgrows the config's `memory_limit`.
pub fn watch<T>(context: &Context, work: impl FnOnce() -> Result<T>) -> Result<T> {
    let limit = match context.config.memory_limit.unwrap_or(Size::Percent(90.0)) {
        Size::Bytes(bytes) => Some(bytes),
        Size::Percent(percent) => room().map(|room| (room as f64 * percent / 100.0) as u64),
    };
    let Some(limit) = limit.filter(|_| held().is_some()) else {
        if context.config.memory_limit.is_some() {
            context.note("the memory limit has no effect on this system");
        }
        return work();
    };
    let (working, done) = crossbeam_channel::bounded::<()>(0);
    std::thread::scope(|scope| {
        scope.spawn(move || {
            while held().is_none_or(|held| held <= limit) {
                if done.recv_timeout(INTERVAL) != Err(RecvTimeoutError::Timeout) {
                    return;
                }
            }
            let error = Error::failed(format!("the job needs more than its {} MB of memory", limit / 1_000_000));
            context.fail(
                error.with_hint("memory follows the keys of the subset: keep fewer rows, or raise --memory-limit"),
            );
        });
        let _working = working;
        work()
    })
}

/// The bytes that this process holds.
fn held() -> Option<u64> {
    kilobytes("/proc/self/status", "VmRSS:")
}

/// The bytes that it could hold.
fn room() -> Option<u64> {
    let read = |path: &str| std::fs::read_to_string(path).unwrap_or_default();
    let cgroup_limit = find_cgroup_limit(&read("/proc/self/cgroup"), &read("/proc/self/mountinfo"));
    cgroup_limit.into_iter().chain([kilobytes("/proc/meminfo", "MemAvailable:")? + held()?]).min()
}

/// The lowest memory limit of the process's control group and of its ancestors, in either version of control groups.
/// `membership` and `mounts` are the text of `/proc/self/cgroup` and `/proc/self/mountinfo`.
fn find_cgroup_limit(membership: &str, mounts: &str) -> Option<u64> {
    let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let find_mount_limit = |mount: &str| {
        let (mount_fields, filesystem_fields) = mount.split_once(" - ")?;
        let [_, _, _, root, mount_point, ..] = mount_fields.split(' ').collect::<Vec<_>>()[..] else { return None };
        let (is_v2, limit_file) = match filesystem_fields.split(' ').collect::<Vec<_>>()[..] {
            ["cgroup2", ..] => (true, "memory.max"),
            ["cgroup", _, options] if has_memory(options) => (false, "memory.limit_in_bytes"),
            _ => return None,
        };
        // Each line is `ID:CONTROLLERS:PATH`. Version 2 lists no controllers.
        let mut groups = membership.lines().filter_map(|line| line.split_once(':')?.1.split_once(':'));
        let (_, group) = groups.find(|(list, _)| if is_v2 { list.is_empty() } else { has_memory(list) })?;
        // A container may mount only its own part of the hierarchy.
        let relative_path = Path::new(group).strip_prefix(root).unwrap_or(Path::new(""));
        let read_limit = |group: &Path| {
            let text = std::fs::read_to_string(Path::new(mount_point).join(group).join(limit_file)).ok()?;
            text.trim().parse::<u64>().ok()
        };
        relative_path.ancestors().filter_map(read_limit).min()
    };
    mounts.lines().filter_map(find_mount_limit).min()
}

/// A line such as `VmRSS:  1024 kB`, in bytes.
fn kilobytes(path: &str, label: &str) -> Option<u64> {
    let text = std::fs::read_to_string(path).ok()?;
    Some(text.split_once(label)?.1.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_of_the_nested_groups_applies() {
        let directory = tempfile::tempdir().unwrap();
        let mount_point = directory.path().display();
        let files = [
            ("v2/memory.max", "9000"),
            ("v2/user.slice/memory.max", "2000"),
            ("v2/user.slice/run.scope/memory.max", "max"),
            ("v2/other.slice/memory.max", "1"),
            ("v1/memory.limit_in_bytes", "9223372036854771712"),
            ("v1/job/memory.limit_in_bytes", "3000"),
        ];
        for (name, limit) in files {
            let path = directory.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, format!("{limit}\n")).unwrap();
        }
        let v2_mount = format!("30 25 0:26 / {mount_point}/v2 rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n");
        assert_eq!(find_cgroup_limit("0::/user.slice/run.scope\n", &v2_mount), Some(2000));
        assert_eq!(find_cgroup_limit("0::/\n", &v2_mount), Some(9000));
        let v1_mount = format!("40 36 0:36 /docker/abc {mount_point}/v1 rw - cgroup cgroup rw,memory\n");
        assert_eq!(find_cgroup_limit("5:cpu:/\n4:memory:/docker/abc/job\n0::/\n", &v1_mount), Some(3000));
        assert_eq!(find_cgroup_limit("0::/\n", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"), None);
    }
}
