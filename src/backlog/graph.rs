//! Works out which blocks each new block waits for.
//!
//! In the graph, an item has two nodes. Its *start* points at its blockers and at its parent's
//! start, which is how blockers are inherited. Its *end* points at its start and at its children's
//! ends. A block waits for the nearest blocks that its end reaches, so a dependency passes through
//! whatever is not imported: a finished item, or an epic.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::{Backlog, Item, limits, one_word};
use crate::error::Result;
use crate::text;

/// A depth beyond any real hierarchy, which ends the walk up a loop of parents.
const MAX_DEPTH: usize = 32;

/// What an item is in the register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    NewBlock,
    /// The item's row is in the register already, and does not change.
    OldBlock,
    /// The item has no row to wait for, and gets none.
    PassedOver,
}

/// What the new blocks of one backlog wait for.
pub struct Dependencies {
    /// For each item, the positions of the items that it waits for. The list is empty unless the
    /// item becomes a new block.
    pub needs: Vec<Vec<usize>>,
    pub warnings: Vec<String>,
}

/// A link to a node that must be reached first. The graph is a list of these for each node.
#[derive(Clone, Copy)]
struct Edge {
    to: usize,
    /// Whether the link is stated outright. In a cycle, the links that are not firm are dropped
    /// first.
    is_firm: bool,
}

impl Edge {
    fn firm(to: usize) -> Self {
        Self { to, is_firm: true }
    }

    fn implied(to: usize) -> Self {
        Self { to, is_firm: false }
    }
}

/// An edge that was removed to break a cycle, by the nodes that it joined.
#[derive(PartialEq)]
struct RemovedEdge {
    from: usize,
    to: usize,
}

/// The start node of the item at this position.
fn start(item: usize) -> usize {
    item * 2
}

/// The end node of the item at this position.
fn end(item: usize) -> usize {
    item * 2 + 1
}

/// The position of the item that `node` belongs to.
fn item_of(node: usize) -> usize {
    node / 2
}

/// Finds what each new block waits for, and breaks any cycles. `roles` has one role for each item.
pub fn resolve(backlog: &Backlog, roles: &[Role]) -> Result<Dependencies> {
    let mut warnings = Vec::new();
    let mut graph = build_graph(backlog, roles, &mut warnings)?;

    let id_of = |node: usize| &backlog.items[item_of(node)].id;
    for edge in break_cycles(&mut graph, roles) {
        warnings.push(format!(
            "broke a dependency cycle by dropping the link from {} to {}",
            id_of(edge.from),
            id_of(edge.to)
        ));
    }

    let reached = nearest_blocks(&graph, roles, &backlog.origin)?;
    let mut needs = vec![Vec::new(); roles.len()];
    for at in items_with(Role::NewBlock, roles) {
        needs[at].extend(reached[end(at)].iter().copied());
    }
    Ok(Dependencies { needs, warnings })
}

/// The positions of the items that have `role`.
fn items_with(role: Role, roles: &[Role]) -> impl Iterator<Item = usize> {
    (0..roles.len()).filter(move |&at| roles[at] == role)
}

/// For each node that a new block reaches, the positions of the nearest items with blocks that the
/// node leads to. The graph must have no cycle. `origin` names the backlog in an error.
fn nearest_blocks(
    graph: &[Vec<Edge>],
    roles: &[Role],
    origin: &str,
) -> Result<Vec<Rc<BTreeSet<usize>>>> {
    let is_block =
        |node: usize| node == end(item_of(node)) && roles[item_of(node)] != Role::PassedOver;
    let new_ends = items_with(Role::NewBlock, roles).map(end);
    let nothing = Rc::new(BTreeSet::new());
    let mut reached = vec![nothing; graph.len()];
    let mut links = 0;
    for node in post_order(graph, new_ends, &mut vec![false; graph.len()]) {
        let blocks_through = |edge: &Edge| {
            if is_block(edge.to) {
                Rc::new(BTreeSet::from([item_of(edge.to)]))
            } else {
                Rc::clone(&reached[edge.to])
            }
        };
        let sets: Vec<_> = graph[node]
            .iter()
            .map(blocks_through)
            .filter(|set| !set.is_empty())
            .collect();

        if sets.len() > 1 || is_block(node) {
            links += sets.iter().map(|set| set.len()).sum::<usize>();
            limits::check_links(origin, links)?;
        }
        reached[node] = match &sets[..] {
            [only] => Rc::clone(only),
            _ => Rc::new(sets.iter().flat_map(|set| set.iter().copied()).collect()),
        };
    }
    Ok(reached)
}

/// The positions of a backlog's items by their ids, and of their parents.
struct ItemIndex {
    /// The keys are in lower case. Several items may have one id.
    by_id: HashMap<String, Vec<usize>>,
    parents: Vec<Option<usize>>,
}

impl ItemIndex {
    fn new(items: &[Item]) -> Self {
        let mut index = Self {
            by_id: HashMap::new(),
            parents: Vec::new(),
        };
        for (at, item) in items.iter().enumerate() {
            index
                .by_id
                .entry(item.id.to_lowercase())
                .or_default()
                .push(at);
        }
        for item in items {
            let parent = item
                .parent
                .as_ref()
                .and_then(|id| index.find(id).first().copied());
            index.parents.push(parent);
        }
        index
    }

    /// The positions of the items that have `id`. The list is empty if the id is unknown.
    fn find(&self, id: &str) -> &[usize] {
        self.by_id
            .get(&one_word(id).to_lowercase())
            .map_or(&[], Vec::as_slice)
    }

    /// Whether `child` is a part of `ancestor`, directly or through other parents.
    fn is_under(&self, child: usize, ancestor: usize) -> bool {
        std::iter::successors(self.parents[child], |&at| self.parents[at])
            .take(MAX_DEPTH)
            .any(|at| at == ancestor)
    }
}

/// Returns the edges of each node. Warns of each new block that names itself or an unknown id.
fn build_graph(
    backlog: &Backlog,
    roles: &[Role],
    warnings: &mut Vec<String>,
) -> Result<Vec<Vec<Edge>>> {
    let items = &backlog.items;
    let index = ItemIndex::new(items);
    let links = items
        .iter()
        .flat_map(|item| item.needs.iter().chain(&item.implied_needs))
        .map(|id| index.find(id).len())
        .sum();
    limits::check_links(&backlog.origin, links)?;

    let mut graph = vec![Vec::new(); items.len() * 2];
    for (at, item) in items.iter().enumerate() {
        add_edges(&mut graph, at, item, &index, roles);
        if roles[at] == Role::NewBlock {
            warn_of_bad_needs(item, &index, warnings);
        }
    }
    for at in items_with(Role::OldBlock, roles) {
        graph[end(at)].clear();
    }
    Ok(graph)
}

/// Links `item`, which is at position `at`, to its blockers and to its parent.
fn add_edges(graph: &mut [Vec<Edge>], at: usize, item: &Item, index: &ItemIndex, roles: &[Role]) {
    graph[end(at)].push(Edge::firm(start(at)));

    let is_new = roles[at] == Role::NewBlock;
    let declared = item.needs.iter().map(|id| (id, is_new));
    let implied = item.implied_needs.iter().map(|id| (id, false));
    let mut waits_for_parent = false;
    for (id, is_firm) in declared.chain(implied) {
        for &other in index.find(id) {
            // A part cannot wait for the epic that it is a part of, and has that epic's blockers
            // anyway.
            let is_own_epic = index.is_under(at, other) && roles[other] == Role::PassedOver;
            if other == at || is_own_epic {
                continue;
            }
            waits_for_parent |= index.parents[at] == Some(other);
            // When a parent waits for one child, the other children must not inherit that.
            let from = if index.is_under(other, at) {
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

    if let Some(parent) = index.parents[at]
        && parent != at
    {
        graph[start(at)].push(Edge::implied(start(parent)));
        if !waits_for_parent {
            graph[end(parent)].push(Edge::implied(end(at)));
        }
    }
}

/// Warns if `item` depends on itself, or on ids that its backlog lacks.
fn warn_of_bad_needs(item: &Item, index: &ItemIndex, warnings: &mut Vec<String>) {
    let id = &item.id;
    if item.needs.contains(id) && index.find(id).len() == 1 {
        warnings.push(format!("broke a dependency cycle: {id} depends on itself"));
    }

    let needs = item.needs.iter().chain(&item.implied_needs);
    let missing: BTreeSet<&String> = needs.filter(|need| index.find(need).is_empty()).collect();
    if !missing.is_empty() {
        let missing = text::some_of(&Vec::from_iter(missing));
        warnings.push(format!(
            "{id} depends on {missing}, which this backlog lacks; its block will not wait"
        ));
    }
}

/// Removes edges until there is no cycle. Returns the removed edges whose cycle had a new block in
/// it.
fn break_cycles(graph: &mut [Vec<Edge>], roles: &[Role]) -> Vec<RemovedEdge> {
    let component = components(graph);
    let mut has_new_block = vec![false; graph.len()];
    for at in items_with(Role::NewBlock, roles) {
        has_new_block[component[end(at)]] = true;
    }

    let mut removed = remove_edges(graph, |from, edge| {
        !edge.is_firm && component[from] == component[edge.to]
    });

    // In a post-order, only an edge that closes a cycle points at a later node. Entering each item
    // at its end, as every firm edge does, keeps the edge to its own start from being that one.
    let roots = (0..roles.len()).map(end).chain(0..graph.len());
    let order = post_order(graph, roots, &mut vec![false; graph.len()]);
    let mut position = vec![0; graph.len()];
    for (at, node) in order.into_iter().enumerate() {
        position[node] = at;
    }
    let closing_edges = remove_edges(graph, |from, edge| position[edge.to] >= position[from]);
    removed.extend(closing_edges);

    removed.retain(|edge| has_new_block[component[edge.from]]);
    removed.dedup();
    removed
}

/// Removes and returns the edges that `is_unwanted` picks, given an edge and the node it leaves.
fn remove_edges(
    graph: &mut [Vec<Edge>],
    is_unwanted: impl Fn(usize, &Edge) -> bool,
) -> Vec<RemovedEdge> {
    let mut removed = Vec::new();
    for (from, edges) in graph.iter_mut().enumerate() {
        for edge in edges.extract_if(.., |edge| is_unwanted(from, edge)) {
            removed.push(RemovedEdge { from, to: edge.to });
        }
    }
    removed
}

/// For each node, a number that it shares with the nodes that it is in a cycle with. This is
/// Kosaraju's algorithm for strongly connected components.
fn components(graph: &[Vec<Edge>]) -> Vec<usize> {
    let mut reversed = vec![Vec::new(); graph.len()];
    for (from, edges) in graph.iter().enumerate() {
        for edge in edges {
            reversed[edge.to].push(Edge { to: from, ..*edge });
        }
    }

    let order = post_order(graph, 0..graph.len(), &mut vec![false; graph.len()]);
    let mut component = vec![0; graph.len()];
    let mut seen = vec![false; graph.len()];
    for root in order.into_iter().rev() {
        for node in post_order(&reversed, [root], &mut seen) {
            component[node] = root;
        }
    }
    component
}

/// Lists the nodes that `roots` reach and that are not yet `seen`, each after those that it points
/// at. This does not recurse, since a chain may be as long as the backlog.
fn post_order(
    graph: &[Vec<Edge>],
    roots: impl IntoIterator<Item = usize>,
    seen: &mut [bool],
) -> Vec<usize> {
    let mut order = Vec::new();
    // Each node on the way down from the root, with the position of its next edge to follow.
    let mut path = Vec::new();
    for root in roots {
        if !seen[root] {
            seen[root] = true;
            path.push((root, 0));
        }
        while let Some((node, next)) = path.pop() {
            let Some(edge) = graph[node].get(next) else {
                order.push(node);
                continue;
            };
            path.push((node, next + 1));
            if !seen[edge.to] {
                seen[edge.to] = true;
                path.push((edge.to, 0));
            }
        }
    }
    order
}
