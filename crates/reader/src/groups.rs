//! A page's tree, cut down to the elements that group blocks.
//!
//! Pages wrap one run of blocks in many elements. Those count as one group here, with the names of
//! them all, so that how deeply a site nests its markup makes no difference.

use std::ops::Range;

use super::layout::Layout;

#[derive(serde::Serialize)]
pub struct Groups {
    /// A parent comes before its children. The first is the whole page, and its own parent.
    pub all: Vec<Group>,
    /// For each block, the smallest group that holds it.
    pub of_block: Vec<usize>,
    /// For each block, the names of the elements that hold it alone, or lie within it.
    pub block_names: Vec<Vec<u64>>,
}

#[derive(Default, serde::Serialize)]
pub struct Group {
    pub parent: usize,
    pub blocks: Range<usize>,
    pub names: Vec<u64>,
    /// That of its outermost element.
    pub shape: u64,
    /// How many it holds, at any depth.
    pub pictures: f32,
    pub fields: f32,
}

impl Groups {
    pub(super) fn of(layout: &Layout) -> Self {
        let count = layout.blocks.len();
        let mut all = vec![Group { blocks: 0..count, ..Group::default() }];
        let mut block_names = vec![Vec::new(); count];
        let mut of_container = vec![0];
        for container in &layout.containers[1..] {
            let mut at = of_container[container.parent];
            let (blocks, names) = (&container.blocks, &layout.names[container.names.clone()]);
            if blocks.len() > 1 {
                if *blocks != all[at].blocks {
                    let (blocks, shape) = (blocks.clone(), container.shape);
                    all.push(Group { parent: at, blocks, shape, ..Group::default() });
                    at = all.len() - 1;
                }
                all[at].names.extend(names);
            } else {
                let block = if blocks.is_empty() { container.opened_in } else { blocks.start };
                // An element without text, such as an icon, may lie after its parent's last block.
                let parent = &layout.containers[container.parent].blocks;
                if block < count
                    && (!blocks.is_empty() || parent.start == block && parent.len() == 1)
                {
                    block_names[block].extend(names);
                }
            }
            all[at].pictures += f32::from(container.pictures);
            all[at].fields += f32::from(container.fields);
            of_container.push(at);
        }
        for at in (1..all.len()).rev() {
            let Group { parent, pictures, fields, .. } = all[at];
            all[parent].pictures += pictures;
            all[parent].fields += fields;
        }
        let of_block = layout.homes.iter().map(|home| of_container[*home]).collect();
        Self { all, of_block, block_names }
    }
}
