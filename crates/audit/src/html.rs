//! The report as one page that needs nothing else. `maud` escapes every value, and no value enters the script.

mod cuts;
mod figures;
mod habits;
mod money;
mod sessions;
mod table;
#[cfg(test)]
mod tests;
mod trends;

use jiff::tz::TimeZone;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use uncut_protocol::Cost;
use uncut_text::{count, printable_line};

use self::figures::{counted, percent, share, short, tile};
use self::table::{Table, cell};
use crate::{Comparison, Report, Totals};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

/// Times are shown in `zone`.
pub fn page(report: &Report, zone: &TimeZone) -> String {
    let sections = [
        ("comparison", "Before and after", report.comparison.as_ref().map(|both| comparison(both, zone))),
        ("agents", "Agents", habits::agents(report)),
        ("documents", "Cut documents", cuts::documents(report)),
        ("limits", "What cut them", cuts::causes(report)),
        ("own", "The models' own cuts", habits::own_cuts(report)),
        ("advice", "What would help", habits::advice(report)),
        ("trends", "Trends", trends::charts(report)),
        ("cost", "Cost and cache", money::tables(report)),
        ("reliability", "Reliability", (report.totals.sessions > 0).then(|| reliability(&report.totals))),
        ("sessions", "Sessions", sessions::list(report, zone)),
        ("problems", "Not fully read", problems(report)),
    ];
    let sections: Vec<_> = sections.into_iter().filter_map(|(id, title, body)| Some((id, title, body?))).collect();
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "uncut audit: " (headline(&report.totals)) }
                link rel="icon" href="data:,";
                style { (PreEscaped(include_str!("html/page.css"))) }
                noscript { style { "tr[hidden]{display:revert!important}" } }
            }
            body {
                header { (finding(report)) }
                nav aria-label="Sections" {
                    @for (id, title, _) in &sections { a href={"#" (id)} { (title) } }
                }
                main {
                    @for (id, title, body) in &sections { section id=(id) { h2 { (title) } (body) } }
                }
                footer {
                    "Cut tokens are estimated at four bytes each. Costs are list prices applied to the logged usage. "
                    "Codex does not log its retries. Times are in " (zone.iana_name().unwrap_or("local time")) "."
                }
                script { (PreEscaped(include_str!("html/page.js"))) }
            }
        }
    };
    page.into_string()
}

fn headline(totals: &Totals) -> String {
    match (totals.sessions, totals.sessions_with_cuts) {
        (0, _) => "No sessions were found".into(),
        (all, 0) if totals.own_cuts() > 0 => {
            format!("No limit cut an output in {}, but the models did", counted(all, "session"))
        }
        (all, 0) => format!("Nothing was cut in {}", counted(all, "session")),
        (all, cut) => format!("Output was cut in {} of {}", count(cut), counted(all, "session")),
    }
}

fn finding(Report { totals, by_day, .. }: &Report) -> Markup {
    let (counts, partial) = (&totals.counts, totals.counts.outputs_partial());
    html! {
        p.brand {
            b { "uncut audit" }
            @if let Some((first, last)) = by_day.keys().next().zip(by_day.keys().next_back()) {
                span { (first.strftime("%-d %b %Y")) @if first != last { " to " (last.strftime("%-d %b %Y")) } }
            }
        }
        h1 { (headline(totals)) }
        p.lead {
            @if partial > 0 {
                (counted(partial, "output")) " reached the model incomplete, with " (counted(totals.tokens_cut, "token")) " cut. "
                @if totals.unread_documents > 0 {
                    strong { "The agent never saw the rest of " (counted(totals.unread_documents, "document")) "." }
                } @else { "No document was left unread." }
            } @else if totals.sessions > 0 && totals.own_cuts() == 0 { "Every output reached the model whole." }
            @if totals.files_with_problems > 0 {
                " " a href="#problems" { (counted(totals.files_with_problems, "file")) " could not be fully read." }
            }
        }
        @if totals.sessions > 0 {
            dl.tiles {
                (tile("Tokens never seen", short(totals.tokens_unread), format!("of {} cut", short(totals.tokens_cut))))
                (tile("Cuts read afterwards", count(totals.cuts_read_later), format!("of {}", counted(partial, "cut"))))
                (tile("Cache hit rate", percent(counts.cache_hit_rate()), match totals.cache_breaks {
                    0 => "no breaks".into(),
                    breaks => format!("{}, lost: {}", counted(breaks, "break"), totals.cache_lost),
                }))
                (money::cost_tile(totals))
            }
        }
    }
}

fn reliability(Totals { counts, .. }: &Totals) -> Markup {
    let unfinished = format!(
        "of {}: {} failed, {} interrupted",
        count(counts.turns),
        count(counts.turns_failed),
        count(counts.turns_interrupted)
    );
    let errors = format!("{} of {}", count(counts.tool_errors), counted(counts.tool_outputs, "output"));
    html! {
        dl.tiles {
            (tile("Turns finished", count(counts.turns_finished), unfinished))
            (tile("Tool error rate", percent(counts.tool_error_rate()), errors))
            (tile("Retries", count(counts.retries), format!("recovered from {}", counted(counts.recoveries, "fault"))))
            (tile("Compactions", count(counts.compactions), format!("in {}", counted(counts.model_requests, "request"))))
        }
    }
}

fn comparison(Comparison { at, before, after }: &Comparison, zone: &TimeZone) -> Markup {
    let change = |name: &str, show: fn(&Totals) -> String| tile(name, show(after), format!("before: {}", show(before)));
    let per_session = |side: &Totals| {
        let known_dollars = side.cost.known_dollars / side.sessions.max(1) as f64;
        Cost { known_dollars, ..side.cost }.to_string()
    };
    html! {
        p {
            (counted(after.sessions, "session")) " since " (figures::time(Some(*at), zone))
            ", against " (count(before.sessions)) " before."
        }
        dl.tiles {
            (change("Sessions with cuts", |side| percent(share(side.sessions_with_cuts, side.sessions))))
            (change("Unread documents", |side| count(side.unread_documents)))
            (change("Cache hit rate", |side| percent(side.counts.cache_hit_rate())))
            (change("Cost per session", per_session))
        }
    }
}

fn problems(report: &Report) -> Option<Markup> {
    let rows = report.sessions.iter().filter(|session| !session.problems.is_empty()).map(|session| {
        html! {
            th scope="row" { code { (printable_line(&session.path.to_string_lossy())) } }
            (cell(&session.problems.join("; ")))
        }
    });
    let table = Table::new("Whatever could be read in these files is counted", &["File", "Problem"]);
    (report.totals.files_with_problems > 0).then(|| table.of(rows))
}
