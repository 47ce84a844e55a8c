//! Cuts a block of bytes into typed arrays.

use bytemuck::Pod;

/// The bytes not handed out yet. The same calls on the same block give the same arrays in every process.
pub(crate) struct Arena<'a>(pub &'a mut [u8]);

impl<'a> Arena<'a> {
    pub fn array<T: Pod>(&mut self, len: usize) -> &'a mut [T] {
        let size = len * size_of::<T>();
        let (taken, rest) =
            std::mem::take(&mut self.0).split_at_mut(size.next_multiple_of(align_of::<u64>()));
        self.0 = rest;
        bytemuck::cast_slice_mut(&mut taken[..size])
    }

    pub fn value<T: Pod>(&mut self) -> &'a mut T {
        &mut self.array(1)[0]
    }
}
