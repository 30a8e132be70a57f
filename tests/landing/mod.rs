//! How work reaches the trunk: its proof, the ways of landing, remotes, and git's hooks.

mod goal_branches;
mod hooks;
mod merges;
mod pre_push;
mod proof;
mod pull_requests;
mod resolutions;
mod squash;
mod teams;
mod train;
mod workspaces;
