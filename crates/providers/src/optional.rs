//! The fields that a request can do without, and how to tell that a server has refused one.

use serde_json::Value;
use uncut_protocol::{EFFORTS, Item, Refusals, Request, Setup};

use crate::codec::OptionalField;
use crate::failure::ServerError;
use crate::{markers, wire};

/// Takes the refused fields out of a request's head.
pub(crate) fn remove_refused(setup: &Setup, fields: &mut Value) {
    for path in &setup.refused.fields {
        remove(fields, path);
    }
}

/// Returns whether it was there. An object that it leaves empty goes too.
fn remove(value: &mut Value, path: &str) -> bool {
    match (value, path.split_once('.')) {
        (Value::Array(elements), Some(("*", rest))) => {
            let mut was_there = false;
            for element in elements {
                was_there |= remove(element, rest);
            }
            was_there
        }
        (Value::Object(fields), Some((name, rest))) => {
            let was_there = fields.get_mut(name).is_some_and(|inner| remove(inner, rest));
            if was_there && fields[name].as_object().is_some_and(|inner| inner.is_empty()) {
                fields.shift_remove(name);
            }
            was_there
        }
        (Value::Object(fields), None) => fields.shift_remove(path).is_some(),
        _ => false,
    }
}

/// The optional parts that `error` names, of those that the request has.
pub(crate) fn refused_by(error: &ServerError, request: &Request, names_an_item: bool) -> Refusals {
    let setup = &*request.setup;
    let codec = wire::codec(setup.origin.wire);
    let mut head = codec.head(setup).fields;
    remove_refused(setup, &mut head);
    let mut refusals = Refusals::default();
    if let Some(marker) = markers::refused_by(error, setup, &head, names_an_item) {
        refusals.fields.insert(marker.to_owned());
        return refusals;
    }
    if names_an_item {
        return refusals;
    }
    for OptionalField { path, phrases } in codec.facts().optional_fields {
        let name = path.rsplit('.').next().unwrap_or(path);
        let is_named = error.names(name) || phrases.iter().any(|phrase| error.words().contains(phrase));
        if is_named && remove(&mut head, path) {
            refusals.fields.insert((*path).to_owned());
        }
    }
    let is_about_effort = error.names("reasoning_effort") || error.names("effort") || error.has_word("effort");
    // A server that knows neither `reasoning` nor `output_config` names the whole object.
    let is_about_its_holder = ["reasoning", "output_config"].iter().any(|name| error.names(name));
    let appended = request.items.iter().rev().find_map(|item| match &**item {
        Item::Update(update) => update.reasoning_effort.as_ref(),
        _ => None,
    });
    if let Some(sent) = appended.or(setup.reasoning_effort.as_ref())
        && (is_about_effort || (is_about_its_holder && refusals.is_empty()))
    {
        refusals.efforts.extend(refused_efforts(error, sent).into_iter().map(str::to_owned));
    }
    refusals
}

/// An error lists the levels that would do, or names the one that was sent, or refuses the whole setting.
fn refused_efforts<'a>(error: &ServerError, sent: &'a str) -> Vec<&'a str> {
    let is_offered = |level: &&str| *level != sent && error.has_word(level);
    // One word alone may be chance: LiteLLM's messages hold Python's `None`.
    let lists_levels = EFFORTS.into_iter().filter(is_offered).count() > 1;
    if !lists_levels && error.has_word(sent) {
        return vec![sent];
    }
    EFFORTS.into_iter().filter(|level| !(lists_levels && is_offered(level))).chain([sent]).collect()
}
