//! The commands' network: a loopback, on which each allowed host has an address and a name server refuses the rest.
//!
//! No program has to know of a proxy, and any protocol over TCP works.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr, TcpListener, UdpSocket};
use std::os::fd::AsRawFd;
use std::{fs, io, mem};

use crate::process::AllowedHost;

/// Of a remote host that is allowed with no port.
const WEB_PORTS: [u16; 2] = [80, 443];
/// Allowed names count up from here, far from the addresses that tests use.
const FIRST_ADDRESS: Ipv4Addr = Ipv4Addr::new(127, 77, 0, 1);
const NAME_SERVER: Ipv4Addr = Ipv4Addr::LOCALHOST;

/// Where an allowed host is found inside.
pub struct Route {
    host: String,
    address: Ipv4Addr,
    ports: BTreeSet<u16>,
}

/// Sockets inside the network, for the relay to serve from outside.
pub struct Listeners {
    pub name_server: UdpSocket,
    /// Each with the host that it stands for.
    pub hosts: Vec<(TcpListener, String)>,
}

/// Call it outside, where the machine's own ports can be seen.
pub fn routes(hosts: &[AllowedHost]) -> Vec<Route> {
    let mut routes: Vec<Route> = Vec::new();
    for host in hosts {
        let ports = match host.port {
            Some(port) => [port].into(),
            None if host.is_loopback() => listening_ports(),
            None => WEB_PORTS.into(),
        };
        let address = match host.name.parse() {
            Ok(address) => address,
            Err(_) if host.is_loopback() => Ipv4Addr::LOCALHOST,
            Err(_) => Ipv4Addr::from_bits(FIRST_ADDRESS.to_bits() + routes.len() as u32),
        };
        match routes.iter_mut().find(|route| route.host == host.name || route.address == address) {
            Some(route) => route.ports.extend(ports),
            None => routes.push(Route { host: host.name.clone(), address, ports }),
        }
    }
    routes
}

fn listening_ports() -> BTreeSet<u16> {
    const LISTENING: &str = "0A";
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].map(|table| fs::read_to_string(table).unwrap_or_default());
    let port = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTENING, ..] => u16::from_str_radix(local.split_once(':')?.1, 16).ok(),
        _ => None,
    };
    tables.iter().flat_map(|table| table.lines()).filter_map(port).collect()
}

/// The content of `/etc/hosts` and of `/etc/resolv.conf` inside.
pub fn name_files(routes: &[Route]) -> [String; 2] {
    let named = routes.iter().filter(|route| route.host.parse::<Ipv4Addr>().is_err());
    let mut hosts: String = named.map(|route| format!("{} {}\n", route.address, route.host)).collect();
    let machine = rustix::system::uname().nodename().to_string_lossy().into_owned();
    hosts += &format!("127.0.0.1 localhost {machine}\n::1 localhost\n");
    // The user's names for this machine stay. Any other has to be asked for, so that it is reported.
    for line in fs::read_to_string("/etc/hosts").unwrap_or_default().lines() {
        let mut words = line.split_whitespace();
        let is_loopback =
            words.next().and_then(|word| word.parse().ok()).is_some_and(|it: std::net::IpAddr| it.is_loopback());
        let others: Vec<_> = words.filter(|name| routes.iter().all(|route| route.host != *name)).collect();
        if is_loopback && !others.is_empty() {
            hosts += &format!("{} {}\n", line.split_whitespace().next().unwrap_or_default(), others.join(" "));
        }
    }
    [hosts, format!("nameserver {NAME_SERVER}\nsearch .\n")]
}

/// Sets up the new network that this process is in.
pub fn listen(routes: &[Route]) -> io::Result<Listeners> {
    let control = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    let mut up = interface("lo");
    up.ifr_ifru.ifru_flags = libc::IFF_UP as libc::c_short;
    configure(&control, libc::SIOCSIFFLAGS, &up)?;
    let mut hosts = Vec::new();
    for (index, Route { host, address, ports }) in routes.iter().enumerate() {
        if !address.is_loopback() {
            let alias = format!("lo:{index}");
            configure(&control, libc::SIOCSIFADDR, &with_address(interface(&alias), *address))?;
            configure(&control, libc::SIOCSIFNETMASK, &with_address(interface(&alias), Ipv4Addr::BROADCAST))?;
        }
        for &port in ports {
            hosts.push((TcpListener::bind((*address, port))?, host.clone()));
            if host == "localhost" {
                // A machine may have no IPv6.
                hosts.extend(TcpListener::bind((Ipv6Addr::LOCALHOST, port)).map(|listener| (listener, host.clone())));
            }
        }
    }
    Ok(Listeners { name_server: UdpSocket::bind((NAME_SERVER, 53))?, hosts })
}

fn interface(name: &str) -> libc::ifreq {
    // SAFETY: zeroes are a valid request.
    let mut request: libc::ifreq = unsafe { mem::zeroed() };
    request.ifr_name.iter_mut().zip(name.bytes()).for_each(|(place, byte)| *place = byte as libc::c_char);
    request
}

fn with_address(mut request: libc::ifreq, address: Ipv4Addr) -> libc::ifreq {
    let mut data = [0; 14];
    // The port comes first.
    data[2..6].copy_from_slice(&address.octets().map(|byte| byte as libc::c_char));
    request.ifr_ifru.ifru_addr = libc::sockaddr { sa_family: libc::AF_INET as libc::sa_family_t, sa_data: data };
    request
}

fn configure(socket: &UdpSocket, operation: libc::c_ulong, request: &libc::ifreq) -> io::Result<()> {
    // SAFETY: each operation that we use reads one `ifreq`.
    let result = unsafe { libc::ioctl(socket.as_raw_fd(), operation as libc::Ioctl, request) };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
