//! Works out which blocks each new block waits for.
//!
//! An item has two nodes. Its *start* points at its blockers and at its parent's start, which is
//! how blockers are inherited. Its *end* points at its start and at its children's ends. A block
//! waits for the nearest blocks that its end reaches, so a dependency passes through whatever is
//! not imported: a finished item, or an epic.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::{Backlog, limits, one_word};
use crate::error::Result;
use crate::text;

/// Deeper than any real hierarchy. It ends the walk up a loop of parents.
const DEEPEST: usize = 32;

/// What an item is in the register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    NewBlock,
    /// Its row is there already, and does not change.
    OldBlock,
    PassedOver,
}

pub struct Dependencies {
    /// For each new block, the positions of the items that it waits for.
    pub needs: Vec<Vec<usize>>,
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy)]
struct Edge {
    to: usize,
    /// Whether a block states it in so many words. The others give way first in a cycle.
    is_firm: bool,
}

fn start(item: usize) -> usize {
    item * 2
}

fn end(item: usize) -> usize {
    item * 2 + 1
}

fn item_of(node: usize) -> usize {
    node / 2
}

pub fn resolve(backlog: &Backlog, roles: &[Role]) -> Result<Dependencies> {
    let items = &backlog.items;
    let (mut graph, mut warnings) = connect(backlog, roles)?;
    let dropped = break_cycles(&mut graph, roles);
    let name = |node: usize| &items[item_of(node)].id;
    let cycle = |(from, to)| {
        format!(
            "broke a dependency cycle by dropping the link from {} to {}",
            name(from),
            name(to)
        )
    };
    warnings.extend(dropped.into_iter().map(cycle));

    let is_block =
        |node: usize| node == end(item_of(node)) && roles[item_of(node)] != Role::PassedOver;
    let new_ends = (0..items.len())
        .filter(|&at| roles[at] == Role::NewBlock)
        .map(end);
    let nothing = Rc::new(BTreeSet::new());
    let mut reached = vec![nothing; graph.len()];
    let mut links = 0;
    for node in post_order(&graph, new_ends, &mut vec![false; graph.len()]) {
        let through = |edge: &Edge| {
            if is_block(edge.to) {
                Rc::new(BTreeSet::from([item_of(edge.to)]))
            } else {
                Rc::clone(&reached[edge.to])
            }
        };
        let sets: Vec<_> = graph[node]
            .iter()
            .map(through)
            .filter(|set| !set.is_empty())
            .collect();
        if sets.len() > 1 || is_block(node) {
            links += sets.iter().map(|set| set.len()).sum::<usize>();
            limits::check_links(&backlog.origin, links)?;
        }
        reached[node] = match &sets[..] {
            [only] => Rc::clone(only),
            _ => Rc::new(sets.iter().flat_map(|set| set.iter().copied()).collect()),
        };
    }
    let needs_of = |at: usize| {
        reached[end(at)]
            .iter()
            .copied()
            .take_while(|_| roles[at] == Role::NewBlock)
            .collect()
    };
    Ok(Dependencies {
        needs: (0..items.len()).map(needs_of).collect(),
        warnings,
    })
}

/// The edges of each node, and a warning for each new block that names an unknown id.
fn connect(backlog: &Backlog, roles: &[Role]) -> Result<(Vec<Vec<Edge>>, Vec<String>)> {
    let items = &backlog.items;
    let mut by_id = HashMap::<String, Vec<usize>>::new();
    items
        .iter()
        .enumerate()
        .for_each(|(at, item)| by_id.entry(item.id.to_lowercase()).or_default().push(at));
    let find = |id: &String| by_id.get(&one_word(id).to_lowercase());
    let named = items
        .iter()
        .flat_map(|item| item.needs.iter().chain(&item.implied_needs));
    limits::check_links(&backlog.origin, named.filter_map(find).map(Vec::len).sum())?;
    let parents: Vec<Option<usize>> = items
        .iter()
        .map(|item| find(item.parent.as_ref()?)?.first().copied())
        .collect();
    let is_under = |child: usize, other: usize| {
        std::iter::successors(parents[child], |&at| parents[at])
            .take(DEEPEST)
            .any(|at| at == other)
    };
    let (mut graph, mut warnings) = (vec![Vec::new(); items.len() * 2], Vec::new());
    for (at, item) in items.iter().enumerate() {
        let is_new = roles[at] == Role::NewBlock;
        let (mut missing, mut follows_parent) = (BTreeSet::new(), false);
        graph[end(at)].push(Edge {
            to: start(at),
            is_firm: true,
        });
        let needs = item
            .needs
            .iter()
            .map(|id| (id, is_new))
            .chain(item.implied_needs.iter().map(|id| (id, false)));
        for (id, is_firm) in needs {
            missing.extend(find(id).is_none().then_some(id));
            for &other in find(id).into_iter().flatten().filter(|&&other| other != at) {
                // A part cannot wait for the epic that it is a part of, and has that epic's
                // blockers anyway.
                if !(is_under(at, other) && roles[other] == Role::PassedOver) {
                    follows_parent |= parents[at] == Some(other);
                    // That a parent waits for one child is nothing for the other children to
                    // inherit.
                    let from = if is_under(other, at) {
                        end(at)
                    } else {
                        start(at)
                    };
                    graph[from].push(Edge {
                        to: end(other),
                        is_firm,
                    });
                }
            }
        }
        if let Some(parent) = parents[at].filter(|&parent| parent != at) {
            graph[start(at)].push(Edge {
                to: start(parent),
                is_firm: false,
            });
            graph[end(parent)].extend((!follows_parent).then_some(Edge {
                to: end(at),
                is_firm: false,
            }));
        }
        if is_new
            && item.needs.contains(&item.id)
            && find(&item.id).is_some_and(|same| same.len() == 1)
        {
            warnings.push(format!(
                "broke a dependency cycle: {} depends on itself",
                item.id
            ));
        }
        if is_new && !missing.is_empty() {
            let missing = text::some_of(&Vec::from_iter(missing));
            warnings.push(format!(
                "{} depends on {missing}, which this backlog lacks; its block will not wait",
                item.id
            ));
        }
    }
    (0..items.len())
        .filter(|&at| roles[at] == Role::OldBlock)
        .for_each(|at| graph[end(at)].clear());
    Ok((graph, warnings))
}

/// Removes edges until there is no cycle. Gives those that a new block was in a cycle with.
fn break_cycles(graph: &mut [Vec<Edge>], roles: &[Role]) -> Vec<(usize, usize)> {
    let component = components(graph);
    let mut matters = vec![false; graph.len()];
    (0..roles.len())
        .filter(|&at| roles[at] == Role::NewBlock)
        .for_each(|at| matters[component[end(at)]] = true);
    let mut dropped = remove_edges(graph, |from, edge| {
        !edge.is_firm && component[from] == component[edge.to]
    });
    // In a post-order, only an edge that closes a cycle points at a later node. Entering each item
    // at its end, as every firm edge does, keeps the edge to its own start from being that one.
    let mut position = vec![0; graph.len()];
    let order = post_order(
        graph,
        (0..roles.len()).map(end).chain(0..graph.len()),
        &mut vec![false; graph.len()],
    );
    order
        .into_iter()
        .enumerate()
        .for_each(|(at, node)| position[node] = at);
    dropped.extend(remove_edges(graph, |from, edge| {
        position[edge.to] >= position[from]
    }));
    dropped.retain(|&(from, _)| matters[component[from]]);
    dropped.dedup();
    dropped
}

fn remove_edges(
    graph: &mut [Vec<Edge>],
    is_unwanted: impl Fn(usize, &Edge) -> bool,
) -> Vec<(usize, usize)> {
    let mut removed = Vec::new();
    for (from, edges) in graph.iter_mut().enumerate() {
        removed.extend(
            edges
                .extract_if(.., |edge| is_unwanted(from, edge))
                .map(|edge| (from, edge.to)),
        );
    }
    removed
}

/// For each node, a number that it shares with those that it is in a cycle with. This is Kosaraju's
/// algorithm.
fn components(graph: &[Vec<Edge>]) -> Vec<usize> {
    let mut reversed = vec![Vec::new(); graph.len()];
    for (from, edges) in graph.iter().enumerate() {
        edges
            .iter()
            .for_each(|edge| reversed[edge.to].push(Edge { to: from, ..*edge }));
    }
    let (mut component, mut seen) = (vec![0; graph.len()], vec![false; graph.len()]);
    for root in post_order(graph, 0..graph.len(), &mut vec![false; graph.len()])
        .into_iter()
        .rev()
    {
        post_order(&reversed, [root], &mut seen)
            .into_iter()
            .for_each(|node| component[node] = root);
    }
    component
}

/// The nodes not yet `seen` that `roots` reach, each after those that it points at. The stack is
/// our own, since a chain may be as long as the backlog.
fn post_order(
    graph: &[Vec<Edge>],
    roots: impl IntoIterator<Item = usize>,
    seen: &mut [bool],
) -> Vec<usize> {
    let (mut order, mut path) = (Vec::new(), Vec::new());
    for root in roots {
        path.extend((!std::mem::replace(&mut seen[root], true)).then_some((root, 0)));
        while let Some((node, next)) = path.pop() {
            let Some(edge) = graph[node].get(next) else {
                order.push(node);
                continue;
            };
            path.push((node, next + 1));
            path.extend((!std::mem::replace(&mut seen[edge.to], true)).then_some((edge.to, 0)));
        }
    }
    order
}
