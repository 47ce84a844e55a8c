//! How many slots a machine or a container can bear.

use std::path::{Path, PathBuf};

/// Slots for `slots=auto`: four to a core and at least 16, since a slot also covers waiting for the origin,
/// but no more than fit into their share of `memory` at `bytes_per_slot` each.
pub fn slots(cores: usize, memory: Option<u64>, bytes_per_slot: u64) -> u32 {
    let wanted = (cores as u64 * 4).max(16);
    let affordable = memory.map_or(u64::MAX, |memory| share(memory) / bytes_per_slot.max(1));
    wanted.min(affordable).max(1) as u32
}

/// Bytes for `image_memory auto`.
pub fn transform_memory(memory: Option<u64>) -> u64 {
    memory.map_or(1 << 30, share)
}

/// Slots and transforms each get this much. The eighth that is left is for nginx, and for what the allocator keeps.
fn share(memory: u64) -> u64 {
    memory / 16 * 7
}

/// The most that [`kept_decodes`] gives.
pub const MAX_KEPT_DECODES: u64 = 1 << 30;

/// The bytes of `image_memory` that kept decodes may take: for each core, a photograph at all its widths.
pub fn kept_decodes(image_memory: u64, cores: usize) -> u64 {
    (cores as u64 * (16 << 20)).min(image_memory / 4).min(MAX_KEPT_DECODES)
}

/// The memory that this process may use: the lowest limit of its cgroup (v1 or v2) and of those above it,
/// or the host's if that is lower. `read` returns a file's text.
pub fn memory_limit(read: impl Fn(&Path) -> Option<String>) -> Option<u64> {
    let limit = |group: PathBuf| {
        ["memory.max", "memory.limit_in_bytes"]
            .iter()
            .find_map(|file| read(&group.join(file)))?
            .trim()
            .parse()
            .ok()
    };
    let host = read(Path::new("/proc/meminfo")).and_then(|text| {
        let total = text.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
        Some(total.split_whitespace().next()?.parse::<u64>().ok()? * 1024)
    });
    cgroups("memory", &read).into_iter().filter_map(limit).chain(host).min()
}

/// The directories of this process's cgroup (v1 or v2) for a controller, and of those above it, nearest first.
pub fn cgroups(controller: &str, read: impl Fn(&Path) -> Option<String>) -> Vec<PathBuf> {
    let membership = read(Path::new("/proc/self/cgroup")).unwrap_or_default();
    let groups = membership.lines().filter_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let mount = Path::new("/sys/fs/cgroup")
            .join(controllers.split(',').find(|name| ["", controller].contains(name))?);
        // The last ancestor is the mount itself, which is where a container sees its own group.
        Some(Path::new(group.trim_start_matches('/')).ancestors().map(move |group| mount.join(group)))
    });
    groups.flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;
    const HOST: (&str, &str) = ("/proc/meminfo", "MemTotal:        8388608 kB\nMemFree: 1 kB\n");

    fn limit(files: &[(&str, &str)]) -> Option<u64> {
        memory_limit(|path| files.iter().find(|(name, _)| Path::new(name) == path).map(|file| file.1.into()))
    }

    #[test]
    fn slots_follow_cores_until_memory_runs_short() {
        assert_eq!(slots(2, None, 50 * MIB), 16);
        assert_eq!(slots(16, Some(32_768 * MIB), 50 * MIB), 64);
        assert_eq!(slots(16, Some(512 * MIB), 50 * MIB), 4);
        assert_eq!(slots(16, Some(64 * MIB), 50 * MIB), 1);
    }

    #[test]
    fn a_parent_group_limits_its_children() {
        let files = [
            HOST,
            ("/proc/self/cgroup", "0::/system.slice/nginx.service\n"),
            ("/sys/fs/cgroup/system.slice/nginx.service/memory.max", "max\n"),
            ("/sys/fs/cgroup/system.slice/memory.max", "536870912\n"),
        ];
        assert_eq!(limit(&files), Some(512 * MIB));
    }

    #[test]
    fn a_v1_container_sees_its_group_at_the_mount() {
        let files = [
            HOST,
            ("/proc/self/cgroup", "5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n"),
            ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "268435456\n"),
        ];
        assert_eq!(limit(&files), Some(256 * MIB));
    }

    #[test]
    fn without_a_limit_the_host_counts() {
        let unlimited = ("/sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
        assert_eq!(limit(&[HOST, ("/proc/self/cgroup", "4:memory:/\n"), unlimited]), Some(8192 * MIB));
        assert_eq!(limit(&[]), None);
    }
}
