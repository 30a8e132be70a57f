//! Setting a project up and filling its backlog: layouts, flows, plans, imports, and the kinds of
//! repository that people have.

mod authoring;
mod compact;
mod flows;
mod import;
mod ownership;
pub mod planning;
mod planning_checks;
mod planning_dialogue;
mod planning_set_up;
mod repositories;
mod set_ups;
