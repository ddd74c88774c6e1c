// A module of its own, so that a bundler can leave Zod's compiler in a chunk that loads only once a schema is hot.
export { compile } from 'zod/v4/core';
