//! Keeps the ids and names of new blocks apart from those on other branches.

use std::collections::{HashMap, HashSet};

use crate::error::Result;
use crate::project::{BlockName, Register};
use crate::rules::plan::Plan;

/// The ids and block names that are in use, in lower case.
#[derive(Clone, Debug, Default)]
pub struct TakenNames {
    names: HashSet<String>,
    /// The highest numeric id.
    highest: u64,
    /// How many digits that id is written with.
    width: usize,
}

impl TakenNames {
    pub fn add_register(&mut self, register: &Register) {
        for row in register.rows() {
            self.add(&row.id);
            self.add(row.block.as_str());
        }
    }

    /// Counts `name`, an id or a block's name, as taken.
    pub fn add(&mut self, name: &str) {
        self.names.insert(name.to_lowercase());
        if let Ok(number) = name.parse::<u32>()
            && u64::from(number) > self.highest
        {
            self.highest = number.into();
            self.width = name.len();
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.names.contains(&name.to_lowercase())
    }

    /// Takes the id after the highest.
    pub fn take_id(&mut self) -> String {
        let width = if self.width == 0 { 2 } else { self.width };
        loop {
            self.highest += 1;
            let id = format!("{:0width$}", self.highest);
            let is_free = self.names.insert(id.clone());
            if is_free {
                return id;
            }
        }
    }

    /// Takes `wanted` as the name of the block with this id or, if that name is in use, `wanted`
    /// followed by the id.
    pub fn take_name(&mut self, wanted: &str, id: &str) -> Result<BlockName> {
        let mut name = wanted.to_owned();
        while self.has(&name) {
            name = format!("{name}-{id}");
        }
        self.add(&name);
        name.parse()
    }

    /// Whether a new block of `plan` has an id or a name that is taken.
    pub fn clashes_with(&self, plan: &Plan) -> bool {
        let mut new_blocks = plan.blocks.iter().filter(|planned| planned.new);
        new_blocks.any(|planned| self.has(&planned.id) || self.has(planned.block.as_str()))
    }

    /// If `plan` clashes, gives its new blocks ids and names that neither the other branches nor
    /// `own`, the register that the plan is for, have.
    pub fn renumber(mut self, plan: &mut Plan, own: &Register) -> Result<()> {
        if !self.clashes_with(plan) {
            return Ok(());
        }
        self.add_register(own);
        let mut new_ids: HashMap<String, String> = HashMap::new();
        for planned in plan.blocks.iter_mut().filter(|planned| planned.new) {
            let id = self.take_id();
            // A name such as `block-01` follows its id.
            let name = match planned.block.as_str().strip_suffix(&planned.id) {
                Some(stem) if !stem.ends_with(|c: char| c.is_ascii_digit()) => {
                    format!("{stem}{id}")
                }
                _ => planned.block.to_string(),
            };
            planned.block = self.take_name(&name, &id)?;
            new_ids.insert(planned.id.clone(), id.clone());
            planned.id = id;
        }
        for need in plan
            .blocks
            .iter_mut()
            .flat_map(|planned| &mut planned.after)
        {
            if let Some(id) = new_ids.get(need) {
                need.clone_from(id);
            }
        }
        Ok(())
    }
}
