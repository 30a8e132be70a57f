//! Lays the dependency graph out in layers, from top to bottom, no wider than a page.

use std::collections::HashMap;

use serde::Serialize;

use crate::project::{BlockName, Register};

/// A wider layer wraps, so that no label has to shrink.
const COLUMNS: usize = 8;
const NODE: (usize, usize) = (128, 26);
const COLUMN_GAP: usize = 12;
const ROW_GAP: usize = 8;
const LAYER_GAP: usize = 34;

#[derive(Serialize)]
pub struct Graph {
    size: (usize, usize),
    node: (usize, usize),
    /// One for each row of the register.
    #[serde(skip)]
    pub nodes: Vec<Node>,
}

#[derive(Clone, Default, Serialize)]
pub struct Node {
    x: usize,
    y: usize,
    /// The SVG path of its edges to what it needs, and of those from what needs it.
    above: String,
    below: String,
}

pub fn lay_out(register: &Register) -> Graph {
    let index: HashMap<&BlockName, usize> = register
        .rows()
        .iter()
        .enumerate()
        .map(|(at, row)| (&row.block, at))
        .collect();
    let needs: Vec<Vec<usize>> = register
        .rows()
        .iter()
        .map(|row| {
            register
                .needs(row)
                .filter_map(|need| index.get(&need.block).copied())
                .collect()
        })
        .collect();
    let (step, mut nodes, mut y) = (NODE.0 + COLUMN_GAP, vec![Node::default(); needs.len()], 1);
    for mut layer in layers(&needs) {
        // Each block goes below the middle of what it needs, which uncrosses most edges.
        layer.sort_by_key(|&at| {
            (
                needs[at].iter().map(|&need| nodes[need].x).sum::<usize>() / needs[at].len().max(1),
                at,
            )
        });
        for row in layer.chunks(COLUMNS) {
            for (column, &at) in row.iter().enumerate() {
                (nodes[at].x, nodes[at].y) = (
                    (COLUMNS - row.len()) * step / 2 + column * step + COLUMN_GAP / 2,
                    y,
                );
            }
            y += NODE.1 + ROW_GAP;
        }
        y += LAYER_GAP - ROW_GAP;
    }
    for (at, need) in needs
        .iter()
        .enumerate()
        .flat_map(|(at, needs)| needs.iter().map(move |&need| (at, need)))
    {
        let ((x1, y1), (x2, y2)) = (
            (nodes[need].x + NODE.0 / 2, nodes[need].y + NODE.1),
            (nodes[at].x + NODE.0 / 2, nodes[at].y),
        );
        let edge = format!(
            "M{x1} {y1}C{x1} {middle} {x2} {middle} {x2} {y2}",
            middle = y1.midpoint(y2)
        );
        nodes[at].above += &edge;
        nodes[need].below += &edge;
    }
    Graph {
        size: (COLUMNS * step, y.saturating_sub(LAYER_GAP) + 2),
        node: NODE,
        nodes,
    }
}

/// Each block is in the layer after the last of those that it needs.
fn layers(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let (mut unmet, mut needed_by) = (
        needs.iter().map(Vec::len).collect::<Vec<_>>(),
        vec![Vec::new(); needs.len()],
    );
    for (at, needs) in needs.iter().enumerate() {
        needs.iter().for_each(|&need| needed_by[need].push(at));
    }
    let first: Vec<usize> = (0..needs.len()).filter(|&at| unmet[at] == 0).collect();
    let after = |layer: &Vec<usize>| {
        let freed = layer
            .iter()
            .flat_map(|&at| &needed_by[at])
            .copied()
            .filter(|&next| {
                unmet[next] -= 1;
                unmet[next] == 0
            });
        Some(freed.collect::<Vec<_>>()).filter(|next| !next.is_empty())
    };
    std::iter::successors(Some(first), after).collect()
}
