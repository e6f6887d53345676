import { LabIcon } from '@jupyterlab/ui-components';

export const wesIcon = new LabIcon({
  name: 'jupyter-wes:icon',
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 24 24"><path class="jp-icon3" fill="#616161" fill-rule="evenodd"
    d="M4 2h16a2 2 0 0 1 2 2v12a2 2 0 0 1-2 2H7l-5 4V4a2 2 0 0 1 2-2zm1.5 4 2.7 8.5h2L12 9.3l1.8 5.2h2L18.5 6h-2.1l-1.6 5.5L12.9 6h-1.8l-1.9 5.5L7.6 6z"/></svg>`
});

export const runNeededIcon = new LabIcon({
  name: 'jupyter-wes:run-needed',
  svgstr: `<svg xmlns="http://www.w3.org/2000/svg" width="16" viewBox="0 0 24 24"><path class="jp-icon3" fill="#616161"
    d="M3 3h2.5v10.75H11v2.5H3zM11 8l11 7-11 7z"/></svg>`
});
