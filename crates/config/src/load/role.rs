//! `--agent`: a role's settings, which are stronger than any file and weaker than a flag.

use toml::{Table, Value};

use crate::config::Config;
use crate::layer::Layer;
use crate::roles;
use crate::values::Values;

impl Config {
    /// Gives a configuration that was loaded without a role this one, as `--agent` would.
    pub fn take_role(&mut self, name: &str) -> anyhow::Result<()> {
        self.add_role_layer(name)?;
        self.apply_requirements()
    }

    pub(super) fn add_role_layer(&mut self, name: &str) -> anyhow::Result<()> {
        let before = self.values.clone();
        roles::assume(self, name)?;
        if self.is_from_flag(&["model"]) {
            self.values.model.clone_from(&before.model);
        }
        if self.is_from_flag(&["model_reasoning_effort"]) {
            self.values.model_reasoning_effort.clone_from(&before.model_reasoning_effort);
        }
        if self.is_from_flag(&["on_unread"]) {
            self.values.on_unread = before.on_unread;
        }
        let changed = role_keys(&self.values).into_iter().zip(role_keys(&before)).filter(|(new, old)| new != old);
        let table: Table = changed.filter_map(|((key, value), _)| Some((key.to_owned(), value?))).collect();
        self.layers.push(Layer::from_role(name, table));
        Ok(())
    }
}

fn role_keys(values: &Values) -> [(&'static str, Option<Value>); 4] {
    [
        ("model", values.model.clone().map(Value::from)),
        ("model_reasoning_effort", values.model_reasoning_effort.clone().map(Value::from)),
        ("on_unread", Value::try_from(values.on_unread).ok()),
        ("sandbox_mode", Value::try_from(values.sandbox_mode).ok()),
    ]
}
