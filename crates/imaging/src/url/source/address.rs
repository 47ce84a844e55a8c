//! Tells public unicast addresses from the rest.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

/// Each network, and the length of its prefix.
const NOT_PUBLIC: [([u8; 4], u32); 14] = [
    ([0, 0, 0, 0], 8),       // this network
    ([10, 0, 0, 0], 8),      // private
    ([100, 64, 0, 0], 10),   // carrier-grade NAT
    ([127, 0, 0, 0], 8),     // loopback
    ([169, 254, 0, 0], 16),  // link-local
    ([172, 16, 0, 0], 12),   // private
    ([192, 0, 0, 0], 24),    // protocol assignments
    ([192, 0, 2, 0], 24),    // documentation
    ([192, 88, 99, 0], 24),  // 6to4 relays
    ([192, 168, 0, 0], 16),  // private
    ([198, 18, 0, 0], 15),   // benchmarks
    ([198, 51, 100, 0], 24), // documentation
    ([203, 0, 113, 0], 24),  // documentation
    ([224, 0, 0, 0], 3),     // multicast, reserved and broadcast
];

pub fn is_public(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => is_public_v4(ip),
        IpAddr::V6(ip) => is_public_v6(ip),
    }
}

fn is_public_v4(ip: Ipv4Addr) -> bool {
    NOT_PUBLIC
        .iter()
        .all(|&(network, bits)| (ip.to_bits() ^ u32::from_be_bytes(network)).leading_zeros() < bits)
}

fn is_public_v6(ip: Ipv6Addr) -> bool {
    let embeds_public = |high: u16, low: u16| is_public_v4((u32::from(high) << 16 | u32::from(low)).into());
    match ip.segments() {
        // IPv4-mapped, and NAT64.
        [0, 0, 0, 0, 0, 0xffff, high, low] | [0x64, 0xff9b, 0, 0, 0, 0, high, low] => {
            embeds_public(high, low)
        }
        // ISATAP.
        [.., 0 | 0x200, 0x5efe, high, low] if !embeds_public(high, low) => false,
        // 6to4.
        [0x2002, high, low, ..] => embeds_public(high, low),
        // Protocol assignments, Teredo among them, and documentation.
        [0x2001, ..0x200 | 0xdb8, ..] | [0x3fff, ..0x1000, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}
