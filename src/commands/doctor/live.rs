//! `uncut doctor --live`: a report on a real exchange, fit to paste into a bug report.

use uncut_config::Config;
use uncut_protocol::TurnEnd;
use uncut_runtime::live_check::{self, Finding, Verdict};
use uncut_runtime::model_choice::ModelChoice;
use uncut_text::count;

use crate::exit::Exit;
use crate::print::local::Terminal;
use crate::print::terminal;

pub async fn run(config: &Config) -> anyhow::Result<Exit> {
    let mut choice = ModelChoice::decide(config).await?;
    choice.prepare(config, &Terminal::new(config.yes)).await?;
    terminal::warn_all(&choice.warnings);
    let report = live_check::run(config, &choice).await?;

    let (version, provider) = (env!("CARGO_PKG_VERSION"), &choice.provider);
    let mut lines = vec![
        format!("uncut {version} on {} {}", std::env::consts::OS, std::env::consts::ARCH),
        format!("{} from `{}`, on the {} wire", choice.model, provider.id, provider.settings.wire().name()),
        String::new(),
    ];
    for Finding { topic, verdict, detail } in &report.findings {
        let verdict = match verdict {
            Verdict::Works => "works",
            Verdict::Fails => "FAILS",
            Verdict::Unproven => "not shown",
        };
        lines.push(format!("{topic:<11}{verdict:<11}{detail}"));
    }
    lines.push(String::new());
    for (index, usage) in report.usages.iter().enumerate() {
        let tokens = usage.map_or("no token counts".into(), |usage| {
            let [input, cached, written, output] =
                [usage.input, usage.cached, usage.cache_write, usage.output].map(count);
            format!("{input} tokens in ({cached} cache reads, {written} cache writes), {output} out")
        });
        lines.push(format!("reply {}: {tokens}", index + 1));
    }
    lines.push(format!("cost: {}", report.cost));
    lines.extend(report.adaptations);
    lines.extend(report.fault.iter().map(|fault| fault.message.clone()));
    terminal::print(&lines.join("\n"))?;

    Ok(match report.fault {
        Some(fault) => Exit::from(&TurnEnd::Fault { kind: fault.kind, message: fault.message }),
        None if report.findings.iter().any(|finding| finding.verdict == Verdict::Fails) => Exit::Failed,
        None => Exit::Finished,
    })
}
