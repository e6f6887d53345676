/** The one name that we use of a package which jupyter-collaboration provides at run time. */
declare module '@jupyter/collaborative-drive' {
  export const IGlobalAwareness: import('@lumino/coreutils').Token<import('./rooms').Awareness>;
}
