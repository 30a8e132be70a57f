//! Finds objects while `git gc` moves them.

use gix::objs::{Data, Find};

/// How many times to look for an object. gix can list the packs just before a repack replaces them,
/// and then miss an object that was there all along. Each further look lists them again.
const LOOKS: usize = 3;

/// A reader of a repository's objects that looks several times before it calls one missing.
pub(super) struct Lookup<'a>(pub &'a gix::Repository);

impl Lookup<'_> {
    pub fn has(&self, id: gix::ObjectId) -> bool {
        (0..LOOKS).any(|_| self.0.has_object(id))
    }

    pub fn find(&self, id: gix::ObjectId) -> gix::Result<Option<gix::ObjectDetached>> {
        let found = (0..LOOKS).find_map(|_| self.0.try_find_object(id).transpose());
        Ok(found.transpose()?.map(gix::Object::detach))
    }
}

impl Find for Lookup<'_> {
    fn try_find<'a>(
        &self,
        id: &gix::oid,
        buffer: &'a mut Vec<u8>,
    ) -> gix::Result<Option<Data<'a>>> {
        let Some(object) = self.find(id.to_owned())? else {
            return Ok(None);
        };
        *buffer = object.data;
        Ok(Some(Data::new(buffer, object.kind, id.kind())))
    }
}
