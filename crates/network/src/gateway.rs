//! Deciding whether a host may be reached.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use tokio::time::timeout;
use uncut_protocol::{Decision, Event, Events};

use crate::host_pattern::HostPattern;
use crate::question::{Lease, Question, Questions};
use crate::route::{Route, users_proxy};
use crate::rules::Rules;
use crate::surroundings::Surroundings;
use crate::target::{Host, LOCAL_ADDRESSES, Target, is_link_local, is_public};

/// How long a connection waits for a call that can put its question to the user.
const WAIT_FOR_A_CALL: Duration = Duration::from_secs(1);
const WAIT_FOR_ANYONE: Duration = Duration::from_secs(60);
/// How long "once" lasts for a connection that belongs to no call.
const ONCE_WITHOUT_A_CALL: Duration = Duration::from_secs(10);
/// Behind a proxy, names often do not resolve at all.
const RESOLVE_TIME_BEHIND_PROXY: Duration = Duration::from_secs(1);
const MAX_KEPT_REFUSALS: usize = 64;

/// One for a session and its sub-agents.
pub struct Gateway {
    rules: Rules,
    /// Why nobody can be asked, if that is so.
    obstacle: Option<&'static str>,
    surroundings: Box<dyn Surroundings>,
    events: Events,
    state: Mutex<State>,
    /// Held while one connection's question is open, so that the others can use its answer.
    asking: tokio::sync::Mutex<()>,
    for_calls: Questions,
    /// Those that no call has taken.
    unclaimed: Questions,
}

#[derive(Default)]
struct State {
    answers: BTreeMap<Target, EarlierAnswer>,
    /// The ports of this machine that lead to servers in the session's own sandboxes.
    own_ports: BTreeSet<u16>,
    /// The latest, each with its number.
    refusals: VecDeque<(u64, Refusal)>,
    warned: BTreeSet<String>,
}

struct EarlierAnswer {
    /// The error is the user's reason to refuse.
    verdict: Result<(), String>,
    /// If set, the answer holds for as long as this lives.
    lease: Option<Weak<()>>,
}

/// A sentence for the model and the user, with what would allow the connection.
#[derive(Debug, Clone, PartialEq)]
pub struct Refusal(pub String);

impl Gateway {
    pub fn new(
        rules: Rules,
        obstacle: Option<&'static str>,
        surroundings: Box<dyn Surroundings>,
        events: Events,
    ) -> Self {
        let (state, asking, for_calls, unclaimed) = Default::default();
        Self { rules, obstacle, surroundings, events, state, asking, for_calls, unclaimed }
    }

    /// A call that may cause connections waits for these, and asks each.
    pub async fn next_question(&self) -> Question {
        self.for_calls.next().await
    }

    /// Asks the questions that come while no call is waiting. Never returns.
    pub async fn ask_unclaimed(&self, approver: &dyn uncut_protocol::Approver) {
        loop {
            let lease = Lease::default();
            self.unclaimed.next().await.ask(approver, &lease).await;
            tokio::spawn(async move {
                tokio::time::sleep(ONCE_WITHOUT_A_CALL).await;
                drop(lease);
            });
        }
    }

    /// Runs `work`, and asks the questions that come meanwhile.
    pub async fn attend<T>(
        &self,
        approver: &dyn uncut_protocol::Approver,
        lease: &Lease,
        work: impl Future<Output = T>,
    ) -> T {
        let mut work = std::pin::pin!(work);
        loop {
            tokio::select! {
                result = &mut work => return result,
                question = self.next_question() => question.ask(approver, lease).await,
            }
        }
    }

    /// The refusals after the one with this number, each once, and the number of the last.
    pub fn refusals_after(&self, number: u64) -> (Vec<Refusal>, u64) {
        let (state, mut found) = (self.state(), Vec::new());
        for (_, refusal) in state.refusals.iter().filter(|(own, _)| *own > number) {
            if !found.contains(refusal) {
                found.push(refusal.clone());
            }
        }
        (found, state.refusals.back().map_or(0, |(last, _)| *last))
    }

    /// Asks about a name before it is resolved, since a lookup can carry data out too. The inner error is the resolver's.
    pub async fn route(&self, target: &Target, is_plain_http: bool) -> Result<std::io::Result<Route>, Refusal> {
        self.admit(target, "it is not in `network.allow`").await?;
        let proxy = users_proxy(&*self.surroundings, target, is_plain_http);
        let mut addresses = match (&target.host, &proxy) {
            (Host::Local, _) => LOCAL_ADDRESSES.to_vec(),
            (Host::Address(address), _) => vec![*address],
            (Host::Name(name), Some(_)) => {
                let resolved = timeout(RESOLVE_TIME_BEHIND_PROXY, self.surroundings.resolve(name)).await;
                resolved.ok().and_then(Result::ok).unwrap_or_default()
            }
            (Host::Name(name), None) => match self.surroundings.resolve(name).await {
                Ok(addresses) => addresses,
                Err(error) => return Ok(Err(error)),
            },
        };
        if matches!(target.host, Host::Name(_)) {
            addresses = self.admit_addresses(target, addresses).await?;
        }
        self.events.emit(Event::HostReached(target.to_string()));
        let direct = || Route::Direct(addresses.iter().map(|address| SocketAddr::new(*address, target.port)).collect());
        Ok(Ok(proxy.map_or_else(direct, Route::Proxy)))
    }

    /// `reason` is for the user, if they have to be asked.
    pub async fn admit(&self, target: &Target, reason: &str) -> Result<(), Refusal> {
        self.decide(target, reason).await.map_err(|why| self.refuse(format!("{target}: {why}")))
    }

    pub(crate) fn own_ports(&self) -> BTreeSet<u16> {
        self.state().own_ports.clone()
    }

    pub(crate) fn set_own_port(&self, port: u16, is_own: bool) {
        let ports = &mut self.state().own_ports;
        if is_own {
            ports.insert(port)
        } else {
            ports.remove(&port)
        };
    }

    pub(crate) fn warn_once(&self, warning: String) {
        if self.state().warned.insert(warning.clone()) {
            self.events.emit(Event::Warning(warning));
        }
    }

    /// Those of an allowed name's addresses that may be used.
    async fn admit_addresses(&self, name: &Target, addresses: Vec<IpAddr>) -> Result<Vec<IpAddr>, Refusal> {
        let mut usable = Vec::new();
        for &address in &addresses {
            let target = Target::at(address, name.port);
            if self.rules.denier(&target).is_none() && (is_public(address) || self.is_listed(&target).await) {
                usable.push(address);
            }
        }
        if let Some(&first) = addresses.first().filter(|_| usable.is_empty()) {
            let target = Target::at(first, name.port);
            let decided =
                self.decide(&target, &format!("{name} leads to this address, which is not on the internet")).await;
            decided.map_err(|why| self.refuse(format!("{name}, which leads to {target}: {why}")))?;
            usable.push(first);
        }
        Ok(usable)
    }

    async fn decide(&self, target: &Target, reason: &str) -> Result<(), String> {
        if target.host == Host::Local && self.state().own_ports.contains(&target.port) {
            return Ok(());
        }
        if let Some(place) = self.rules.denier(target) {
            return Err(format!("{place} denies it"));
        }
        if let Some(bound) = &self.rules.bound
            && !self.is_in(bound, target).await
        {
            return Err("the administrator's requirements do not list it".into());
        }
        if self.is_listed(target).await {
            return Ok(());
        }
        let asked = match self.obstacle {
            Some(obstacle) => Err(obstacle.into()),
            None if is_link_local(&target.host) => Err("a link-local address is never asked about".into()),
            None => self.ask(target, reason).await,
        };
        let list = match self.is_in(&self.rules.allow, target).await {
            true => "the project's `network.allow`",
            false => "`network.allow`",
        };
        asked
            .map_err(|why| format!("it is not listed, and {why}. To allow it, the user can add \"{target}\" to {list}"))
    }

    async fn is_listed(&self, target: &Target) -> bool {
        let Rules { allow, is_open, project_allow, .. } = &self.rules;
        let is_users = *is_open || self.is_in(allow, target).await;
        match project_allow {
            Some(list) => is_users && self.is_in(list, target).await,
            None => is_users,
        }
    }

    async fn is_in(&self, list: &[HostPattern], target: &Target) -> bool {
        list.iter().any(|pattern| pattern.matches(target))
            || (list.iter().any(HostPattern::is_packages) && self.surroundings.is_registry(target).await)
    }

    async fn ask(&self, target: &Target, reason: &str) -> Result<(), String> {
        if let Some(answer) = self.earlier_answer(target) {
            return answer;
        }
        let _asking = self.asking.lock().await;
        if let Some(answer) = self.earlier_answer(target) {
            return answer;
        }
        let answered = match self.for_calls.offer(target, reason, WAIT_FOR_A_CALL).await {
            None => self.unclaimed.offer(target, reason, WAIT_FOR_ANYONE).await,
            taken => taken,
        };
        let answered = answered.ok_or("the user could not be asked")?;
        let (decision, lease) = answered.await.map_err(|_| "the question was withdrawn")?;
        if decision == Decision::Always
            && let Err(error) = self.surroundings.save(target)
        {
            self.warn_once(format!("{target} is allowed for this session only: {error}"));
        }
        let (verdict, lease) = match decision {
            Decision::Once => (Ok(()), Some(lease)),
            Decision::Session | Decision::Always => (Ok(()), None),
            Decision::Refused(why) | Decision::Answered(why) => {
                (Err(why.trim().trim_end_matches('.').to_owned()), Some(lease))
            }
        };
        self.state().answers.insert(target.clone(), EarlierAnswer { verdict: verdict.clone(), lease });
        verdict
    }

    fn earlier_answer(&self, target: &Target) -> Option<Result<(), String>> {
        let state = self.state();
        let EarlierAnswer { verdict, lease } = state.answers.get(target)?;
        lease.as_ref().is_none_or(|lease| lease.strong_count() > 0).then(|| verdict.clone())
    }

    fn refuse(&self, what_and_why: String) -> Refusal {
        let refusal = Refusal(format!("The sandbox refused a connection to {what_and_why}."));
        self.warn_once(refusal.0.clone());
        let refusals = &mut self.state().refusals;
        refusals.push_back((refusals.back().map_or(0, |(last, _)| *last) + 1, refusal.clone()));
        if refusals.len() > MAX_KEPT_REFUSALS {
            refusals.pop_front();
        }
        refusal
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
