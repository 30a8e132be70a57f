//! Puts on hold the work that a backlog holds back without saying so of the item itself.

use std::collections::HashMap;

use super::{Item, State, one_word};

/// A depth beyond any real hierarchy, which ends the walk up a loop of parents.
const MAX_DEPTH: usize = 32;

/// Holds each open item that is a part of one that is put off, or that waits for something which is
/// held back and gets no block to wait for, such as a gate.
pub(super) fn pass_on(items: &mut [Item]) {
    let by_id: HashMap<String, &Item> = items.iter().map(|it| (it.id.to_lowercase(), it)).collect();
    let find = |id: &String| by_id.get(&one_word(id).to_lowercase()).copied();
    let reason_for = |item: &Item| -> Option<String> {
        let parents = std::iter::successors(item.parent.as_ref().and_then(find), |parent| {
            parent.parent.as_ref().and_then(find)
        });
        let parents: Vec<&Item> = parents.take(MAX_DEPTH).collect();
        for parent in &parents {
            if let State::Held(why) | State::Barrier(why) = &parent.state {
                return Some(format!("part of {}, which is {why}", parent.id));
            }
        }
        let needs = parents.iter().flat_map(|it| &it.needs).chain(&item.needs);
        needs.filter_map(find).find_map(|need| match &need.state {
            State::Barrier(why) => Some(format!("waiting for {}, which is {why}", need.id)),
            _ => None,
        })
    };

    let is_open = |item: &&Item| item.state == State::Open;
    let reasons = items
        .iter()
        .map(|item| Some(item).filter(is_open).and_then(reason_for));
    let reasons: Vec<Option<String>> = reasons.collect();
    for (item, reason) in items.iter_mut().zip(reasons) {
        if let Some(reason) = reason {
            item.state = State::Held(reason);
        } else if let State::Barrier(why) = &item.state {
            item.state = State::Out(why.clone());
        }
    }
}
