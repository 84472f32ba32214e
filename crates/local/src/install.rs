//! Finding the `ollama` program, or installing it with a package manager that the user has.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::job::Job;
use crate::machine::{Machine, is_program, log_tail};

const INSTALL_TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// Written last, so that an interrupted install is never taken for a whole one.
const COMPLETE: &str = ".complete";
const BY_HAND: &str = if cfg!(target_os = "linux") {
    "To install it, run: curl -fsSL https://ollama.com/install.sh | sh"
} else {
    "To install it, run: open https://ollama.com/download"
};

#[derive(Clone, Copy, PartialEq)]
enum Style {
    Conda,
    Pixi,
    Brew,
}

/// In order of preference. The variable names the program where the shell knows it only as a function.
const MANAGERS: [(&str, Option<&str>, Style); 4] = [
    ("micromamba", Some("MAMBA_EXE"), Style::Conda),
    ("conda", Some("CONDA_EXE"), Style::Conda),
    ("pixi", None, Style::Pixi),
    ("brew", None, Style::Brew),
];

pub(crate) async fn find_or_install(job: &Job<'_>) -> Result<PathBuf> {
    let prefix = job.folder.join("env");
    if let Some(program) = find(job.machine, &prefix) {
        return Ok(program);
    }
    let manager = MANAGERS.into_iter().find_map(|(name, variable, style)| {
        let named = || job.machine.var(variable?).map(PathBuf::from).filter(|path| is_program(path));
        Some((name, job.machine.which(name).or_else(named)?, style))
    });
    let Some((name, manager, style)) = manager else {
        return Err(Error::failed(format!("Ollama, which runs local models, is not installed. {BY_HAND}")));
    };
    job.ask(&match style {
        Style::Brew => "install Ollama with brew".to_owned(),
        _ => format!("install Ollama from conda-forge with {name}, into {}", prefix.display()),
    })
    .await?;

    let _lock = job.lock("install")?;
    // Another run may have installed it while the question stood.
    if let Some(program) = find(job.machine, &prefix) {
        return Ok(program);
    }
    if prefix.exists() {
        std::fs::remove_dir_all(&prefix).map_err(Error::at(&prefix))?;
    }
    let (log_path, log) = job.append_to("install.log")?;
    let mut command = job.machine.command(&manager, log).map_err(Error::at(&log_path))?;
    add_arguments(command.current_dir(&job.folder), style, &prefix, job.machine.gpu);
    job.operator.progress(&format!("Installing Ollama with {name}"), None);
    let mut child = tokio::process::Command::from(command).kill_on_drop(true).spawn().map_err(Error::at(&manager))?;
    let failed = |how: &str| Error::failed(format!("{name} {how}. {}\n{BY_HAND}", log_tail(&log_path)));
    let status = tokio::time::timeout(INSTALL_TIMEOUT, child.wait()).await;
    let status = status.map_err(|_| failed("took too long to install Ollama"))?.map_err(Error::at(&manager))?;
    if !status.success() {
        return Err(failed(&format!("could not install Ollama ({status})")));
    }
    if prefix.exists() {
        std::fs::write(prefix.join(COMPLETE), "").map_err(Error::at(&prefix))?;
    }
    let program = find(job.machine, &prefix).ok_or_else(|| failed("left no `ollama` program"))?;
    if cfg!(all(target_os = "linux", target_arch = "x86_64")) && !has_vector_code(&program) {
        job.operator.notice(&format!(
            "This build of Ollama has no code for the processor's vector instructions, so without a GPU it is several \
             times slower than Ollama's own build. {BY_HAND}"
        ));
    }
    Ok(program)
}

/// On x86-64, Ollama's vector code is in a library for each kind of processor, and it loads the best that fits.
fn has_vector_code(program: &Path) -> bool {
    let real = program.canonicalize().unwrap_or_else(|_| program.to_owned());
    // A package manager may put a launcher in `bin`, and the program in an environment of its own.
    let prefixes =
        real.ancestors().nth(2).into_iter().flat_map(|prefix| [prefix.to_owned(), prefix.join("envs/ollama")]);
    let mut libraries = prefixes.flat_map(|prefix| prefix.join("lib/ollama").read_dir()).flatten().flatten();
    libraries.any(|library| library.file_name().to_string_lossy().starts_with("libggml-cpu-haswell"))
}

fn find(machine: &Machine, prefix: &Path) -> Option<PathBuf> {
    let private = prefix.join("bin/ollama");
    machine.which("ollama").or_else(|| (prefix.join(COMPLETE).exists() && is_program(&private)).then_some(private))
}

/// The environment is Ollama's alone, because it crashes beside conda-forge's `llama.cpp`.
fn add_arguments(command: &mut Command, style: Style, prefix: &Path, gpu: bool) {
    // The CUDA build brings gigabytes of libraries.
    let package = if gpu { "ollama" } else { "ollama=*=cpu*" };
    match style {
        Style::Conda => command
            .args(["create", "--yes", "--override-channels", "--channel", "conda-forge", "--prefix"])
            .arg(prefix)
            .arg(package),
        Style::Pixi => {
            command.env("PIXI_HOME", prefix).args(["global", "install", "--channel", "conda-forge", package])
        }
        Style::Brew => command.args(["install", "--formula", "ollama"]),
    };
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_build_with_only_the_plain_library_has_no_vector_code() {
        let prefix = tempfile::tempdir().unwrap();
        let (program, libraries) = (prefix.path().join("bin/ollama"), prefix.path().join("lib/ollama"));
        std::fs::create_dir_all(&libraries).unwrap();
        std::fs::write(libraries.join("libggml-cpu-x64.so"), "").unwrap();
        assert!(!super::has_vector_code(&program));
        std::fs::write(libraries.join("libggml-cpu-haswell.so"), "").unwrap();
        assert!(super::has_vector_code(&program));
    }
}
