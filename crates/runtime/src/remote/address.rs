//! A session's socket and its key, in a folder that only the user can open and that commands cannot see.
//!
//! Some sandboxes can hide a file and cannot keep a program from a socket, so a client must also have read the key.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tokio::net::{UnixListener, UnixStream};

/// A socket's address holds little more.
const MAX_PATH_BYTES: usize = 100;

pub struct Address {
    socket: PathBuf,
}

/// Dropping it removes the files.
pub struct Listener {
    pub socket: UnixListener,
    pub key: String,
    address: Address,
}

/// It must exist before a sandbox starts, to be hidden there.
pub fn make_folder(home: &Path) -> io::Result<()> {
    let folder = home.join("run");
    DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
    fs::set_permissions(folder, Permissions::from_mode(0o700))
}

impl Address {
    pub fn of(home: &Path, id: &str) -> Self {
        // FNV-1a, which every version computes alike.
        let hash = id
            .bytes()
            .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        Self { socket: home.join(format!("run/{hash:016x}.sock")) }
    }

    pub fn all(home: &Path) -> Vec<Self> {
        let files = home.join("run").read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        files.filter(|path| path.extension().is_some_and(|end| end == "sock")).map(|socket| Self { socket }).collect()
    }

    /// The caller holds the session's lock, so any files here are those of a run that was killed.
    pub fn listen(self) -> io::Result<Listener> {
        self.remove();
        let mut random = [0; 16];
        File::open("/dev/urandom")?.read_exact(&mut random)?;
        let key = format!("{:032x}", u128::from_ne_bytes(random));
        File::options().write(true).create_new(true).mode(0o600).open(self.key_file())?.write_all(key.as_bytes())?;
        let (path, _folder) = self.short_path()?;
        let socket = UnixListener::bind(path)?;
        fs::set_permissions(&self.socket, Permissions::from_mode(0o600))?;
        Ok(Listener { socket, key, address: self })
    }

    /// Also gives the key. `None` if nothing listens.
    pub async fn connect(&self) -> io::Result<Option<(UnixStream, String)>> {
        let connected = async {
            let (key, (path, _folder)) = (fs::read_to_string(self.key_file())?, self.short_path()?);
            io::Result::Ok((UnixStream::connect(path).await?, key))
        };
        match connected.await {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) => {
                Ok(None)
            }
            connected => connected.map(Some),
        }
    }

    /// On Linux a long path goes through the open folder, which the caller must keep meanwhile.
    fn short_path(&self) -> io::Result<(PathBuf, Option<File>)> {
        match self.socket.parent().zip(self.socket.file_name()) {
            Some((folder, name)) if cfg!(target_os = "linux") && self.socket.as_os_str().len() > MAX_PATH_BYTES => {
                let folder = File::open(folder)?;
                Ok((Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name), Some(folder)))
            }
            _ => Ok((self.socket.clone(), None)),
        }
    }

    fn key_file(&self) -> PathBuf {
        self.socket.with_extension("key")
    }

    fn remove(&self) {
        let _ = fs::remove_file(&self.socket);
        let _ = fs::remove_file(self.key_file());
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        // The session's next run may have taken the address already.
        if fs::read_to_string(self.address.key_file()).is_ok_and(|key| key == self.key) {
            self.address.remove();
        }
    }
}
