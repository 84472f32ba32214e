//! One localhost for the sandbox and the machine. A port that one side listens on gets a forwarder on the other.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use uncut_sandbox::{Loopback, host_listeners};

use crate::gateway::Gateway;
use crate::proxy;
use crate::question::while_connected;
use crate::target::{Host, LOCAL_ADDRESSES, Target};

/// A test that listens for less time than this is not offered to the machine.
const SERVER_TIME: Duration = Duration::from_millis(200);
/// In each direction.
const MAX_PORTS: usize = 256;
const MAX_CONNECTIONS: usize = 256;
const BACKLOG: u32 = 1024;
/// A session also listens here on each port that it offers. Other sessions see that, and keep the port for servers of their own.
const SIGN_OF_A_SESSION: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 117, 110, 99));

/// Dropping it closes every listener and connection.
pub(crate) struct Ports {
    pub loopback: Arc<Loopback>,
    gateway: Arc<Gateway>,
    _proxy: JoinSet<()>,
    /// The machine's ports, as listened on in the sandbox.
    inward: BTreeMap<u16, JoinSet<()>>,
    /// The sandbox's ports, as listened on in the machine.
    outward: BTreeMap<u16, JoinSet<()>>,
    /// When each of the sandbox's servers was first seen.
    servers: BTreeMap<u16, Instant>,
}

impl Ports {
    pub async fn open(loopback: Arc<Loopback>, gateway: Arc<Gateway>) -> io::Result<Self> {
        let listener = listen_inside(&loopback, (Ipv4Addr::LOCALHOST, proxy::PORT).into()).await?;
        let (mut tasks, shared) = (JoinSet::new(), gateway.clone());
        tasks.spawn(accept_each(listener, move |client| {
            let gateway = shared.clone();
            async move { proxy::serve(client, &gateway).await }
        }));
        let (inward, outward, servers) = Default::default();
        Ok(Self { loopback, gateway, _proxy: tasks, inward, outward, servers })
    }

    pub fn has_servers(&self) -> bool {
        !self.servers.is_empty()
    }

    /// Follows the ports that have been opened and closed on either side.
    pub async fn update(&mut self) -> io::Result<()> {
        let mut inside = local_ports(&self.loopback.listeners().await?);
        inside.retain(|port| *port != proxy::PORT && !self.inward.contains_key(port));
        let (listeners, own) = (host_listeners()?, self.gateway.own_ports());
        let is_other_sessions =
            |port: &u16| !own.contains(port) && listeners.contains(&(SIGN_OF_A_SESSION, *port).into());
        let mut outside = local_ports(&listeners);
        outside.retain(|port| !self.outward.contains_key(port) && !inside.contains(port) && !is_other_sessions(port));

        for (port, mut tasks) in self.outward.extract_if(.., |port, _| !inside.contains(port)) {
            self.gateway.set_own_port(port, false);
            tasks.shutdown().await;
        }
        for (_, mut tasks) in self.inward.extract_if(.., |port, _| !outside.contains(port)) {
            tasks.shutdown().await;
        }
        for port in outside.into_iter().take(MAX_PORTS) {
            if !self.inward.contains_key(&port) {
                let tasks = self.forward_inward(port).await;
                self.inward.insert(port, tasks);
            }
        }
        let first_seen = |port| (port, self.servers.get(&port).copied().unwrap_or_else(Instant::now));
        self.servers = inside.into_iter().take(MAX_PORTS).map(first_seen).collect();
        for (&port, since) in &self.servers {
            // A port that is taken on the machine stays the sandbox's own.
            if since.elapsed() >= SERVER_TIME
                && !self.outward.contains_key(&port)
                && let Ok(tasks) = self.forward_outward(port).await
            {
                self.gateway.set_own_port(port, true);
                self.outward.insert(port, tasks);
            }
        }
        Ok(())
    }

    async fn forward_inward(&self, port: u16) -> JoinSet<()> {
        let mut tasks = JoinSet::new();
        for address in LOCAL_ADDRESSES {
            let Ok(listener) = listen_inside(&self.loopback, (address, port).into()).await else { continue };
            let gateway = self.gateway.clone();
            tasks.spawn(accept_each(listener, move |client| to_machine(client, Target::local(port), gateway.clone())));
        }
        tasks
    }

    async fn forward_outward(&self, port: u16) -> io::Result<JoinSet<()>> {
        let mut listeners = vec![TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await?];
        listeners.extend(TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await);
        listeners.extend(TcpListener::bind((SIGN_OF_A_SESSION, port)).await);
        let mut tasks = JoinSet::new();
        for listener in listeners {
            let loopback = self.loopback.clone();
            tasks.spawn(accept_each(listener, move |client| to_sandbox(client, port, loopback.clone())));
        }
        Ok(tasks)
    }
}

impl Drop for Ports {
    fn drop(&mut self) {
        for port in self.outward.keys() {
            self.gateway.set_own_port(*port, false);
        }
    }
}

/// Those that `localhost` reaches.
fn local_ports(listeners: &[SocketAddr]) -> BTreeSet<u16> {
    listeners.iter().filter(|address| Host::from(address.ip()) == Host::Local).map(SocketAddr::port).collect()
}

async fn listen_inside(loopback: &Loopback, address: SocketAddr) -> io::Result<TcpListener> {
    let socket = loopback.socket_for(address).await?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

async fn accept_each<F: Future<Output = ()> + Send + 'static>(listener: TcpListener, serve: impl Fn(TcpStream) -> F) {
    let mut connections = JoinSet::new();
    loop {
        tokio::select! {
            Some(_) = connections.join_next() => {}
            accepted = listener.accept(), if connections.len() < MAX_CONNECTIONS => match accepted {
                Ok((client, _)) => {
                    let _ = client.set_nodelay(true);
                    connections.spawn(serve(client));
                }
                // Most likely there is no descriptor free.
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            },
        }
    }
}

async fn to_machine(mut client: TcpStream, target: Target, gateway: Arc<Gateway>) {
    if let Some(Ok(Ok(route))) = while_connected(&client, gateway.route(&target, false)).await
        && let Ok(mut server) = route.connect(&target).await
    {
        let _ = copy_bidirectional(&mut client, &mut server).await;
    } else {
        // A reset, so that the client does not take it for an empty answer.
        let _ = client.set_zero_linger();
    }
}

async fn to_sandbox(mut client: TcpStream, port: u16, loopback: Arc<Loopback>) {
    for address in LOCAL_ADDRESSES.map(|address| SocketAddr::new(address, port)) {
        if let Ok(socket) = loopback.socket_for(address).await
            && let Ok(mut server) = socket.connect(address).await
        {
            let _ = server.set_nodelay(true);
            let _ = copy_bidirectional(&mut client, &mut server).await;
            return;
        }
    }
}
