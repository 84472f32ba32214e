//! A git worktree of its own for a run or a sub-agent. It is never removed unasked, since it holds the work.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use uncut_config::{Config, SandboxMode, usage};
use uncut_sandbox::Launch;

use crate::git::{Git, LOCATION_VARIABLES};
use crate::sandbox;

/// Checks out again each file that has a filter. One whose filter fails is put back as it was.
const FILTER: &str = r#"git ls-files -z -- . ':(exclude,attr:!filter)' | xargs -0 sh -c 'status=0
for file do
    rm -f -- "$file"
    git checkout-index --index --force -- "$file" || { status=1; git cat-file blob ":0:$file" >"$file"; }
done
exit $status' sh"#;
const FILTER_TIME: Duration = Duration::from_secs(600);

pub(crate) fn folder(config: &Config) -> PathBuf {
    config.home.join("worktrees")
}

/// For `--worktree`. A named session finds its own again.
pub async fn enter_new(config: &mut Config, name: Option<&str>) -> anyhow::Result<()> {
    let unique = format!("{}-{}", jiff::ZonedDateTime::now().strftime("%Y%m%d-%H%M%S"), std::process::id());
    let (tree, warning) = create(config, name.unwrap_or(&unique)).await?;
    config.warnings.extend(warning);
    enter(config, &tree)
}

/// Checks out `HEAD` on a new branch `uncut/NAME`, unless that worktree exists already. May also return a warning.
///
/// A filter is a program that the repository's files choose, so with a sandbox it runs only in that.
pub(crate) async fn create(config: &Config, name: &str) -> anyhow::Result<(PathBuf, Option<String>)> {
    let tree = folder(config).join(name);
    if tree.join(".git").exists() {
        return Ok((tree, None));
    }
    let (git, is_confined) =
        (Git::new(config, &config.cwd), config.values.sandbox_mode != SandboxMode::DangerFullAccess);
    let mut arguments: Vec<OsString> = ["worktree", "add", "--quiet", "-b"].map(Into::into).into();
    arguments.extend([format!("uncut/{name}").into(), tree.clone().into(), "HEAD".into()]);
    let add = move || {
        let (git, has_filters) = if is_confined { git.without_filters()? } else { (git, false) };
        git.run(arguments).map(|_| has_filters)
    };
    let has_filters = tokio::task::spawn_blocking(add).await?.map_err(|error| {
        usage!(
            "cannot make a worktree, which needs a git repository with a commit and a name that suits a branch: {error:#}"
        )
    })?;
    let warning = if has_filters { filter_in_sandbox(config, &tree).await? } else { None };
    Ok((tree, warning))
}

async fn filter_in_sandbox(config: &Config, tree: &Path) -> anyhow::Result<Option<String>> {
    let mut inside = config.clone();
    enter(&mut inside, tree)?;
    (inside.cwd, inside.values.sandbox_mode) = (inside.work_root.clone(), SandboxMode::WorkspaceWrite);
    let (is_done, said) = match sandbox::prepare(&inside) {
        Ok(sandbox) => {
            let mut env = sandbox.environment(&inside);
            env.retain(|(name, _)| !LOCATION_VARIABLES.iter().any(|location| name == location));
            let launch = Launch {
                argv: ["/bin/sh", "-c", FILTER].map(Into::into).into(),
                cwd: inside.cwd,
                env,
                terminal: false,
            };
            sandbox::run::confined(sandbox.policy, &launch, FILTER_TIME).await
        }
        Err(error) => (false, format!("{error:#}")),
    };
    let cause = uncut_text::first_line(said.trim(), 200);
    Ok((!is_done).then(|| {
        format!(
            "a git filter failed in the sandbox ({cause}), so some files in {} are as git stores them",
            tree.display()
        )
    }))
}

/// Moves the work to the same place in `tree`. Trust, rules and hooks stay those of the project.
pub(crate) fn enter(config: &mut Config, tree: &Path) -> anyhow::Result<()> {
    let tree = tree.canonicalize().with_context(|| format!("cannot enter the worktree {}", tree.display()))?;
    let repository = config.repository().unwrap_or(&config.cwd);
    let same_place = tree.join(config.cwd.strip_prefix(repository)?).canonicalize().ok();
    config.cwd = same_place.filter(|place| place.starts_with(&tree)).unwrap_or_else(|| tree.clone());
    config.work_root = tree;
    Ok(())
}
