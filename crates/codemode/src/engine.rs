//! Running one script in an engine of its own, on a thread of its own.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::rc::Rc;
use std::sync::Arc;

use rquickjs::{Context, Ctx, Error, Exception, Function, Module, Object, Runtime, Value};
use tokio::runtime::Handle;
use uncut_protocol::{Event, Events};

use crate::cell::{COMPLETED, Cell, FAILED, Halt};
use crate::environment::Environment;
use crate::failure::{Failure, SCRIPT_NAME};
use crate::host::Host;

const SCRIPT_STACK_BYTES: usize = 8 << 20;
/// With room for the host's frames above the script's deepest.
const THREAD_STACK_BYTES: usize = 2 * SCRIPT_STACK_BYTES;

pub fn start(cell: Arc<Cell>, environment: Arc<Environment>, events: Events) -> std::io::Result<()> {
    let runtime = Handle::current();
    let thread = std::thread::Builder::new().name("cell".into()).stack_size(THREAD_STACK_BYTES);
    thread.spawn(move || run(&Rc::new(Host::new(cell, environment, runtime)), &events)).map(drop)
}

fn run(host: &Rc<Host>, events: &Events) {
    let cell = &host.cell;
    let crashed = |_| Some(Failure::new("The engine crashed. The script may have done part of its work."));
    let fatal = catch_unwind(AssertUnwindSafe(|| evaluate(host).err())).unwrap_or_else(crashed);
    let (state, failures) = if cell.stop.is_cancelled() {
        let (state, error) = cell.verdict_on_stop();
        let stack = fatal.map(|failure| failure.stack).unwrap_or_default();
        (state, Vec::from_iter(error.map(|message| Failure { message, stack })))
    } else {
        let failures = host.failures.borrow().all(fatal);
        (if failures.is_empty() { COMPLETED } else { FAILED }, failures)
    };
    for failure in &failures {
        host.print(&format!("Script error:\n{}", failure.describe(&cell.source)));
    }
    if let Some(Failure { message, .. }) = failures.into_iter().next() {
        events.emit(Event::ScriptFailed(message));
    }
    host.stop_pending_calls();
    cell.end(state);
}

fn evaluate(host: &Rc<Host>) -> Result<(), Failure> {
    let no_engine = |error| Failure::new(format!("The engine could not start: {error}."));
    let runtime = Runtime::new().map_err(no_engine)?;
    runtime.set_memory_limit(host.environment.limits.memory_bytes);
    runtime.set_max_stack_size(SCRIPT_STACK_BYTES);
    let (watcher, tracker) = (host.clone(), host.clone());
    runtime.set_interrupt_handler(Some(Box::new(move || watcher.must_stop())));
    runtime.set_host_promise_rejection_tracker(Some(Box::new(move |ctx, promise, reason, is_handled| {
        track(&tracker, &ctx, &promise, &reason, is_handled);
    })));
    Context::full(&runtime).map_err(no_engine)?.with(|ctx| {
        drive(host, &ctx).map_err(|error| match error {
            Error::Exception => Failure::of(&ctx, &ctx.catch()),
            Error::WouldBlock => Failure::new("The script awaits a promise that no call or timer is left to settle."),
            error => Failure::new(error.to_string()),
        })
    })
}

fn track<'js>(host: &Host, ctx: &Ctx<'js>, promise: &Value<'js>, reason: &Value<'js>, is_handled: bool) {
    if is_handled {
        return host.failures.borrow_mut().note_handled(promise);
    }
    let failure = Failure::of(ctx, reason);
    if failure.stack.is_empty() {
        // Only an Error has a stack, so this is where it was rejected.
        let here = Exception::from_message(ctx.clone(), "").ok().and_then(|error| error.stack());
        host.failures.borrow_mut().note_place(&failure, here.unwrap_or_default());
    }
    host.failures.borrow_mut().note_unhandled(promise, failure);
}

/// The event loop.
fn drive<'js>(host: &Rc<Host>, ctx: &Ctx<'js>) -> rquickjs::Result<()> {
    let install: Function = ctx.eval(include_str!("globals.js"))?;
    let settle: Function = install.call((bindings(host, ctx)?,))?;
    let script = Module::evaluate(ctx.clone(), SCRIPT_NAME, host.cell.source.as_str())?;
    loop {
        if let Err(failed) = ctx.drain_jobs() {
            return Err(ctx.throw(failed.into_value(ctx)?));
        }
        if let Some(result) = script.result() {
            return result;
        }
        let (id, result) = host.next_settled().ok_or(Error::WouldBlock)?;
        settle.call::<_, ()>((id, result.is_ok(), result.unwrap_or_else(|error| error)))?;
    }
}

/// The `host` object of `globals.js`.
fn bindings<'js>(host: &Rc<Host>, ctx: &Ctx<'js>) -> rquickjs::Result<Object<'js>> {
    let object = Object::new(ctx.clone())?;
    macro_rules! bind {
        ($name:literal, |$host:ident $(, $argument:ident: $kind:ty)*| $body:expr) => {{
            let $host = host.clone();
            let function = move |ctx: Ctx<'js> $(, $argument: $kind)*| {
                // A script can catch the exception that ends it, and must do nothing more.
                let result = if $host.must_stop() { Err(ENDED.to_owned()) } else { $body };
                result.map_err(|message: String| Exception::throw_message(&ctx, &message))
            };
            object.set($name, Function::new(ctx.clone(), function)?)?;
        }};
    }
    const ENDED: &str = "The script has ended.";
    bind!("print", |host, text: String| {
        host.print(&text);
        Ok(())
    });
    bind!("image", |host, data: String| host.image(&data));
    bind!("store", |host, key: String, json: String| host.store(&key, &json));
    bind!("load", |host, key: String| host.load(&key));
    bind!("tools", |host| Ok(host.tools()));
    bind!("isFixed", |host, name: String| Ok(host.environment.described.iter().any(|tool| tool.spec.name == name)));
    bind!("call", |host, id: u32, tool: String, json: String, stack: Option<String>| {
        host.call(id, tool, &json, stack.unwrap_or_default())
    });
    bind!("setTimer", |host, id: u32, milliseconds: f64| host.set_timer(id, milliseconds));
    bind!("clearTimer", |host, id: u32| {
        host.clear_timer(id);
        Ok(())
    });
    bind!("yieldControl", |host| {
        host.cell.yield_control();
        Ok(())
    });
    bind!("exit", |host| {
        host.cell.halt(Halt::Exit);
        Err::<(), _>(ENDED.to_owned())
    });
    Ok(object)
}
