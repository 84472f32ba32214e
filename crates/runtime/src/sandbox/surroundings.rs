//! What the gateway needs of the user's set-up.

use std::io;

use async_trait::async_trait;
use uncut_config::{Config, save};
use uncut_network::{Surroundings, Target};

use super::registries::Registries;

pub struct UsersSurroundings {
    config: Config,
    registries: Registries,
}

impl UsersSurroundings {
    pub fn new(config: &Config) -> Self {
        Self { config: config.clone(), registries: Registries::default() }
    }
}

#[async_trait]
impl Surroundings for UsersSurroundings {
    async fn is_registry(&self, target: &Target) -> bool {
        self.registries.include(&self.config, target).await
    }

    fn save(&self, target: &Target) -> io::Result<()> {
        save::allow_host(&self.config.home, &target.to_string()).map_err(|error| io::Error::other(format!("{error:#}")))
    }
}
