//! The settings that an editor shows as lists: the mode, the model and its effort.

use agent_client_protocol::v1::schema::{
    SessionConfigOption, SessionConfigOptionCategory as Category, SessionConfigSelectOption as Entry,
};
use uncut_protocol::EFFORTS;
use uncut_protocol::front_end::{Choice, Order, Status};

use crate::modes::{self, Modes};

#[derive(Default)]
pub struct Options {
    pub modes: Modes,
    pub models: Vec<Choice>,
}

impl Options {
    /// `chosen` is an option's id with a value that the host has yet to take up.
    pub fn list(&self, status: &Status, chosen: Option<(&str, &str)>) -> Vec<SessionConfigOption> {
        let select = |id: &'static str, name: &str, category, current: String, mut entries: Vec<Entry>| {
            let current = chosen.filter(|(chosen, _)| *chosen == id).map_or(current, |(_, value)| value.into());
            if entries.iter().all(|entry| *entry.value.0 != current) {
                entries.insert(0, Entry::new(current.clone(), &current));
            }
            SessionConfigOption::select(id, name, current, entries).category(category)
        };
        let modes = self.modes.state(status).available_modes.into_iter();
        let modes = modes.map(|mode| Entry::new(mode.id.0, mode.name).description(mode.description));
        let models = self.models.iter().map(|it| Entry::new(it.id.clone(), &it.label).description(it.detail.clone()));
        let efforts = EFFORTS.map(|effort| Entry::new(effort, effort));
        let effort = status.effort.clone().unwrap_or_else(|| "default".into());
        vec![
            select("mode", "Mode", Category::Mode, modes::current(status), modes.collect()),
            select(
                "model",
                "Model",
                Category::Model,
                format!("{} {}", status.provider, status.model),
                models.collect(),
            ),
            select("effort", "Reasoning effort", Category::ThoughtLevel, effort, efforts.into()),
        ]
    }

    pub fn orders(&mut self, id: &str, value: &str) -> Result<Vec<Order>, String> {
        match id {
            "mode" => self.modes.orders(value),
            "model" => Ok(vec![Order::SetModel(value.into())]),
            "effort" if EFFORTS.contains(&value) => Ok(vec![Order::SetEffort(value.into())]),
            "effort" => Err(format!("There is no effort {value:?}. Choose one of: {}.", EFFORTS.join(", "))),
            _ => Err(format!("There is no option {id:?}. Choose mode, model or effort.")),
        }
    }
}
