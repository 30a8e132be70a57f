//! Lays the dependency graph out in layers, from top to bottom, no wider than a page.

use std::collections::HashMap;

use serde::Serialize;

use crate::project::{BlockName, Register};

/// The most nodes in a row. A wider layer wraps, so that no label has to shrink.
const COLUMNS: usize = 5;
const NODE_WIDTH: usize = 212;
const NODE_HEIGHT: usize = 52;
/// How many characters fit on a line of a node, and how many lines fit.
const LABEL_COLUMNS: usize = 32;
const LABEL_LINES: usize = 3;
const COLUMN_GAP: usize = 12;
const ROW_GAP: usize = 8;
const LAYER_GAP: usize = 34;

/// The drawing of the dependencies, in pixels.
#[derive(Serialize)]
pub struct Graph {
    /// The width and height of the whole drawing, which the template reads by index.
    size: (usize, usize),
    /// The width and height of each node.
    node: (usize, usize),
    /// A node for each row of the register, in the same order.
    #[serde(skip)]
    pub nodes: Vec<Node>,
}

/// A block's box in the drawing, placed by its top left corner.
#[derive(Clone, Default, Serialize)]
pub struct Node {
    x: usize,
    y: usize,
    /// The SVG path of the edges to the blocks that this block needs.
    above: String,
    /// The SVG path of the edges from the blocks that need this block.
    below: String,
}

/// Places each block of the register below the blocks that it needs, and draws the edges.
pub fn lay_out(register: &Register) -> Graph {
    const COLUMN_WIDTH: usize = NODE_WIDTH + COLUMN_GAP;
    let needs = needs_by_index(register);
    let mut nodes = vec![Node::default(); needs.len()];

    let mut y = 1;
    for mut layer in layers(&needs) {
        // Each block goes below the middle of what it needs, which uncrosses most edges.
        layer.sort_by_key(|&block| {
            let total_x: usize = needs[block].iter().map(|&need| nodes[need].x).sum();
            let mean_x = total_x / needs[block].len().max(1);
            (mean_x, block)
        });
        for row in layer.chunks(COLUMNS) {
            let margin = (COLUMNS - row.len()) * COLUMN_WIDTH / 2;
            for (column, &block) in row.iter().enumerate() {
                nodes[block].x = margin + column * COLUMN_WIDTH + COLUMN_GAP / 2;
                nodes[block].y = y;
            }
            y += NODE_HEIGHT + ROW_GAP;
        }
        y += LAYER_GAP - ROW_GAP;
    }

    for (block, its_needs) in needs.iter().enumerate() {
        for &need in its_needs {
            let edge = edge_path(&nodes[need], &nodes[block]);
            nodes[block].above += &edge;
            nodes[need].below += &edge;
        }
    }
    Graph {
        size: (COLUMNS * COLUMN_WIDTH, y.saturating_sub(LAYER_GAP) + 2),
        node: (NODE_WIDTH, NODE_HEIGHT),
        nodes,
    }
}

/// Breaks a node's `label` into the lines that it shows. Only a label that is far longer than a
/// title should be is cut.
pub fn label_lines(label: &str) -> Vec<String> {
    let wrapped = textwrap::wrap(label, LABEL_COLUMNS);
    let mut lines: Vec<String> = wrapped
        .iter()
        .take(LABEL_LINES)
        .map(|it| it.to_string())
        .collect();
    if wrapped.len() > LABEL_LINES
        && let Some(last) = lines.last_mut()
    {
        last.push('…');
    }
    lines
}

/// Returns, for each row of the register, the indices of the rows that it needs.
fn needs_by_index(register: &Register) -> Vec<Vec<usize>> {
    let rows = register.rows();
    let index_of: HashMap<&BlockName, usize> = rows
        .iter()
        .enumerate()
        .map(|(index, row)| (&row.block, index))
        .collect();
    let needs_of = |row| {
        let needs = register.needs(row);
        needs
            .filter_map(|need| index_of.get(&need.block).copied())
            .collect()
    };
    rows.iter().map(needs_of).collect()
}

/// Returns the SVG path of a curve from the bottom of `upper` to the top of `lower`.
fn edge_path(upper: &Node, lower: &Node) -> String {
    let x1 = upper.x + NODE_WIDTH / 2;
    let y1 = upper.y + NODE_HEIGHT;
    let x2 = lower.x + NODE_WIDTH / 2;
    let y2 = lower.y;
    let middle = y1.midpoint(y2);
    format!("M{x1} {y1}C{x1} {middle} {x2} {middle} {x2} {y2}")
}

/// Sorts the blocks, by index, into layers. Each block is in the layer after the last of those that
/// it needs. There is always a first layer, though it may be empty.
fn layers(needs: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut unmet: Vec<usize> = needs.iter().map(Vec::len).collect();
    let mut needed_by = vec![Vec::new(); needs.len()];
    for (block, its_needs) in needs.iter().enumerate() {
        for &need in its_needs {
            needed_by[need].push(block);
        }
    }

    let mut layers = Vec::new();
    let mut layer: Vec<usize> = (0..needs.len())
        .filter(|&block| unmet[block] == 0)
        .collect();
    loop {
        let mut next_layer = Vec::new();
        for &dependent in layer.iter().flat_map(|&block| &needed_by[block]) {
            unmet[dependent] -= 1;
            if unmet[dependent] == 0 {
                next_layer.push(dependent);
            }
        }
        layers.push(layer);
        if next_layer.is_empty() {
            return layers;
        }
        layer = next_layer;
    }
}
