//! `uncut worktrees`.

use clap::{Args, Subcommand};
use serde_json::Value;
use uncut_config::{Config, usage};
use uncut_runtime::undo::describe_change;
use uncut_runtime::worktree::{self, Work, Worktree};

use crate::exit::Exit;
use crate::print::json::worktree_object;
use crate::print::terminal::{self, DIM};
use crate::print::{difference, table};
use crate::signals::Signals;

#[derive(Args)]
#[command(mut_subcommands = crate::options::with_overrides)]
pub struct Arguments {
    #[command(subcommand)]
    action: Option<Action>,
    /// List as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Action {
    /// List this repository's worktrees, with what each would merge (the default)
    List,
    /// Show what has changed in a worktree and is not merged
    Diff {
        /// The worktree's name or branch
        name: String,
        /// List the files, with counts of lines
        #[arg(long)]
        stat: bool,
    },
    /// Bring those changes to the working folder, all or none. `uncut undo` takes them back
    Merge {
        /// The worktree's name or branch
        name: String,
    },
    /// Remove a worktree whose work is merged
    Remove {
        /// The worktree's name or branch
        name: String,
        /// Remove it with its unmerged work
        #[arg(long)]
        force: bool,
    },
}

pub fn run(config: &Config, Arguments { action, json }: Arguments) -> anyhow::Result<Exit> {
    if config.repository().is_none() {
        return Err(usage!(
            "{} is not in a git repository. Go to the project, or give it with -C.",
            config.cwd.display()
        ));
    }
    for name in worktree::roll_back_killed_merges(config)? {
        terminal::warn(&format!("a merge of {name} was cut off, and has now been taken back"));
    }
    match action.unwrap_or(Action::List) {
        Action::List => list(config, json)?,
        _ if json => return Err(usage!("only the list takes --json.")),
        Action::Diff { name, stat } => {
            let work = Work::of(config, &worktree::find(config, &name)?)?;
            terminal::warn_all(work.left_behind().as_slice());
            difference::print(&work.difference()?, stat, &config.cwd, "It has no unmerged changes.")?;
        }
        Action::Merge { name } => merge(config, &worktree::find(config, &name)?)?,
        Action::Remove { name, force } => {
            let worktree = worktree::find(config, &name)?;
            let remark = worktree::remove(config, &worktree, force)?.unwrap_or_default();
            terminal::print(format!("Removed the worktree {}. {remark}", worktree.name).trim_end())?;
        }
    }
    Ok(Exit::Finished)
}

fn list(config: &Config, json: bool) -> anyhow::Result<()> {
    let (mut rows, mut objects) = (Vec::new(), Vec::new());
    for worktree in worktree::list(config) {
        let merge = Work::of(config, &worktree).and_then(Work::plan_merge).ok();
        let (files, conflicts) = merge.map(|merge| (merge.files().len(), merge.conflicts().len())).unzip();
        let mut object = worktree_object(&worktree);
        (object["unmerged_files"], object["conflicts"]) = (files.into(), conflicts.into());
        objects.push(object);
        let cell = |count: Option<usize>| count.map_or("?".into(), |count| count.to_string());
        rows.push([worktree.name, cell(files), cell(conflicts), worktree.path.display().to_string()]);
    }
    if json {
        terminal::print(&Value::from(objects).to_string())?;
    } else if rows.is_empty() {
        terminal::say(DIM, "This repository has no worktrees of uncut's. --worktree gives a run one.");
    } else {
        terminal::print(&table::text(&["name", ">unmerged files", ">conflicts", "folder"], rows))?;
    }
    Ok(())
}

fn merge(config: &Config, worktree: &Worktree) -> anyhow::Result<()> {
    let merge = Work::of(config, worktree)?.plan_merge()?;
    let (files, left_behind, name) = (merge.files(), merge.work().left_behind(), &worktree.name);
    // With a listener, a signal does not stop the merge halfway.
    let _signals = Signals::listen()?;
    worktree::merge_for_user(merge)?;
    if files.is_empty() {
        terminal::print(&format!("The worktree {name} has no unmerged changes."))?;
    } else {
        let lines: String =
            files.iter().map(|it| format!("\n  {}", describe_change(&it.path, it.kind, &config.cwd))).collect();
        terminal::print(&uncut_text::printable(&format!("Merged the worktree {name}:{lines}")))?;
        terminal::say(DIM, "`uncut undo` takes this back.");
    }
    terminal::warn_all(left_behind.as_slice());
    Ok(())
}
