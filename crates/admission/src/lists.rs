//! Doubly linked lists of array indexes. All zeroes is a set of empty lists.

use bytemuck::{Pod, Zeroable};

use crate::arena::Arena;

/// An index plus one, or zero for none.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Pointer(u32);

impl Pointer {
    fn to(index: usize) -> Self {
        Self(index as u32 + 1)
    }

    fn get(self) -> Option<usize> {
        (self.0 as usize).checked_sub(1)
    }
}

/// An item's neighbours, or a list's last and first item.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Link {
    back: Pointer,
    forward: Pointer,
}

/// Numbered lists over numbered items. An item is in at most one of them.
pub(crate) struct Lists<'a> {
    ends: &'a mut [Link],
    links: &'a mut [Link],
}

impl<'a> Lists<'a> {
    pub fn new(arena: &mut Arena<'a>, lists: usize, items: usize) -> Self {
        Self { ends: arena.array(lists), links: arena.array(items) }
    }

    pub fn clear(&mut self) {
        self.ends.fill(Link::zeroed());
    }

    pub fn first(&self, list: usize) -> Option<usize> {
        self.ends[list].forward.get()
    }

    pub fn last(&self, list: usize) -> Option<usize> {
        self.ends[list].back.get()
    }

    pub fn iter(&self, list: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.first(list), |&item| self.links[item].forward.get())
    }

    pub fn push(&mut self, list: usize, item: usize) {
        let last = std::mem::replace(&mut self.ends[list].back, Pointer::to(item));
        self.links[item] = Link { back: last, forward: Pointer::zeroed() };
        self.link(list, last).forward = Pointer::to(item);
    }

    pub fn remove(&mut self, list: usize, item: usize) {
        let Link { back, forward } = self.links[item];
        self.link(list, back).forward = forward;
        self.link(list, forward).back = back;
    }

    /// The link of an item, or the list's own for none.
    fn link(&mut self, list: usize, item: Pointer) -> &mut Link {
        match item.get() {
            Some(item) => &mut self.links[item],
            None => &mut self.ends[list],
        }
    }
}
