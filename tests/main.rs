//! End-to-end tests: the real binary, on real repositories, with scripted agents.
#![allow(clippy::unwrap_used, clippy::panic)]

mod commands;
mod confinement;
mod docs;
mod gate;
mod harness;
mod landing;
mod projects;
mod promises;
mod running;
