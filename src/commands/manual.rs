//! Shell completions, the man page and the reference in `docs/`, all from the one definition of the command line.

use clap::{Arg, Command};
use clap_complete::Shell;

use crate::exit::Exit;
use crate::options::OVERRIDE;
use crate::print::terminal;

pub fn completion(mut definition: Command, shell: Shell) -> anyhow::Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut definition, "uncut", &mut script);
    print(&script)
}

/// One page, with a section for each subcommand.
/// `plain` is `definition` without the flags that are added to every level.
pub fn man_page(definition: Command, plain: &Command) -> anyhow::Result<Exit> {
    let mut page = Vec::new();
    clap_mangen::Man::new(definition).render(&mut page)?;
    for (name, help) in subcommand_helps(plain) {
        let lines: Vec<_> = help.lines().map(|line| format!("\\&{}", line.replace('\\', "\\e"))).collect();
        page.extend(format!(".SH \"{}\"\n.nf\n{}\n.fi\n", name.to_uppercase(), lines.join("\n")).bytes());
    }
    print(&page)
}

fn print(text: &[u8]) -> anyhow::Result<Exit> {
    terminal::print(String::from_utf8_lossy(text).trim_end())?;
    Ok(Exit::Finished)
}

/// Each subcommand's help, without the settings that all of them share.
fn subcommand_helps(plain: &Command) -> Vec<(String, String)> {
    fn collect(command: &Command, path: &str, helps: &mut Vec<(String, String)>) {
        let is_listed = |subcommand: &&Command| !subcommand.is_hide_set() && subcommand.get_name() != "help";
        for subcommand in command.get_subcommands().filter(is_listed) {
            let path = format!("{path} {}", subcommand.get_name());
            let is_shared = |flag: &Arg| flag.get_id() == OVERRIDE || flag.is_global_set();
            let hide_shared = |flag: Arg| if is_shared(&flag) { flag.hide(true) } else { flag };
            let mut subcommand = subcommand.clone().bin_name(&path).term_width(110).mut_args(hide_shared);
            // Rendering also builds its subcommands.
            helps.push((path.clone(), subcommand.render_help().to_string()));
            collect(&subcommand, &path, helps);
        }
    }
    let mut helps = Vec::new();
    collect(plain, "uncut", &mut helps);
    helps
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::cli::Cli;

    #[test]
    fn every_level_takes_overrides() {
        fn check(command: &Command) {
            assert!(command.get_arguments().any(|flag| flag.get_id() == OVERRIDE), "{}", command.get_name());
            for subcommand in command.get_subcommands().filter(|subcommand| subcommand.get_name() != "help") {
                check(subcommand);
            }
        }
        let mut definition = Cli::definition();
        definition.build();
        check(&definition);
    }

    #[test]
    fn the_command_line_reference_is_current() {
        let top = ("uncut".to_owned(), Cli::definition().term_width(110).render_help().to_string());
        let section = |(name, help): (String, String)| {
            let lines: Vec<_> = help.lines().map(str::trim_end).collect();
            format!("## `{name}`\n\n```text\n{}\n```\n", lines.join("\n"))
        };
        let sections: Vec<_> = [top].into_iter().chain(subcommand_helps(&Cli::command())).map(section).collect();
        uncut_testkit::assert_generated_section(
            concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/cli.md"),
            &sections.join("\n"),
        );
    }
}
