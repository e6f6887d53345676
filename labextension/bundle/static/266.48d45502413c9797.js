"use strict";(self.rspackChunkjupyter_wes=self.rspackChunkjupyter_wes||[]).push([[266],{646(e,o,r){var t=r(601),a=r.n(t),n=r(314),i=r.n(n),s=r(717),l=i()(a());l.i(s.A),l.push([e.id,`#wes-sidebar {
  display: flex;
  flex-direction: column;
  min-width: 320px !important;
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font-size: var(--jp-ui-font-size1);
}

.wes-host {
  flex: 1;
  min-height: 0;
}

.wes-host-message {
  padding: 16px 10px;
  color: var(--jp-ui-font-color2);
}

.wes-host-note {
  padding: 6px 10px;
  border-bottom: 1px solid var(--jp-border-color2);
  background: var(--jp-layout-color2);
  font-size: 11px;
  line-height: 1.4;
}

.wes-host-note code {
  overflow-wrap: anywhere;
  font-size: inherit;
  user-select: all;
}

.wes-host-waiting {
  box-shadow: inset 4px 0 var(--jp-warn-color1);
}

.wes-index-status {
  padding: 0 5px;
  color: var(--jp-ui-font-color1);
  font-size: var(--jp-ui-font-size1);
  line-height: var(--jp-statusbar-height);
  white-space: nowrap;
}

/* Notebook 7's side panel does not grow to fit what it holds. */
body[data-notebook] :is(#jp-left-stack, #jp-right-stack):has(#wes-sidebar) {
  min-width: 322px;
}

#wes-sidebar-button {
  display: flex;
  flex: none;
  align-items: center;
  align-self: center;
  margin: 0 4px;
  padding: 2px 2px 2px 6px;
  border: 1px solid var(--jp-border-color2);
  border-radius: 2px;
  background: var(--jp-layout-color1);
  font-family: var(--jp-ui-font-family);
  cursor: pointer;
}

#wes-sidebar-button:is(:hover, [aria-expanded='true']) {
  background: var(--jp-layout-color2);
}

#wes-sidebar-button:focus-visible {
  outline: 2px solid var(--jp-brand-color1);
}

#wes-sidebar-button svg {
  display: block;
  width: 14px;
}

#wes-sidebar-button .wes-index-status {
  line-height: normal;
}

#wes-sidebar-button .wes-index-status:empty::before {
  content: 'Wes';
}

#wes-sidebar:focus {
  outline: 0;
}

.wes-live-region {
  position: fixed;
  top: 0;
  width: 1px;
  height: 1px;
  overflow: hidden;
  clip-path: inset(50%);
}

.lm-TabBar-tab.wes-tab-waiting {
  position: relative;
}

.lm-TabBar-tab.wes-tab-waiting:not(.lm-mod-current)::before,
#wes-sidebar-button.wes-tab-waiting[aria-expanded='false']::before {
  content: '';
  position: absolute;
  top: 7px;
  right: 3px;
  z-index: 1;
  width: 9px;
  height: 9px;
  border: 1px solid var(--jp-layout-color2);
  border-radius: 50%;
  background: var(--jp-warn-color1);
  forced-color-adjust: none;
}

#wes-sidebar-button.wes-tab-waiting[aria-expanded='false']::before {
  inset: 0 auto auto 13px;
  width: 7px;
  height: 7px;
}

/* An untrusted output, such as one that a collaborator ran, loses its own style sheet. */
:where(.jp-OutputArea .wes-turn .wes-line) {
  display: block;
  font-family: var(--jp-code-font-family);
}

:where(.jp-OutputArea .wes-turn .wes-state) {
  float: right;
}

.wes-load-offer {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 8px;
  color: var(--jp-ui-font-color2);
  font-size: var(--jp-ui-font-size1);
}

.wes-fix,
.wes-load-offer {
  padding: 4px 0 2px calc(var(--jp-cell-collapser-width) + var(--jp-cell-prompt-width));
}

.wes-fix button,
.wes-load-offer button {
  display: flex;
  align-items: center;
  gap: 6px;
  padding: 3px 10px 3px 8px;
  border: 1px solid var(--jp-border-color1);
  border-radius: 4px;
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font-family: var(--jp-ui-font-family);
  font-size: var(--jp-ui-font-size1);
  cursor: pointer;
}

.wes-fix button:hover,
.wes-load-offer button:hover {
  border-color: var(--jp-brand-color1);
}

.wes-fix button:focus-visible,
.wes-load-offer button:focus-visible {
  outline: 2px solid var(--jp-brand-color1);
}

.wes-fix svg {
  display: block;
  width: 14px;
}

@media print {
  .wes-fix,
  .wes-load-offer {
    display: none;
  }
}

.wes-settings {
  flex: 1;
  min-width: 0;
}

.wes-settings p {
  margin: 2px 0 6px;
  color: var(--jp-ui-font-color2);
  overflow-wrap: anywhere;
}

.wes-settings b {
  color: var(--jp-ui-font-color1);
}

.wes-setting {
  margin: 14px 0;
}

.wes-setting label {
  font-weight: 500;
}

.wes-setting [type='checkbox'] {
  margin: 0 6px 0 0;
  vertical-align: -2px;
}

.wes-setting :is(select, [type='text']) {
  max-width: 100%;
  padding: 5px 6px;
  border: 1px solid var(--jp-border-color1);
  background: var(--jp-layout-color1);
  color: var(--jp-ui-font-color1);
  font: inherit;
}

.wes-setting-fault {
  margin-top: 6px;
  padding-left: 8px;
  border-left: 3px solid var(--jp-error-color1);
}
`,""]),r.d(o,{},{A:l})},717(e,o,r){var t=r(601),a=r.n(t),n=r(314),i=(r.n(n))()(a());i.push([e.id,`/* The mark lies over the prompt's right edge, so it moves nothing. */
.jp-Notebook .jp-Cell-inputWrapper > .wes-mark {
  position: absolute;
  inset: 0 auto 0 calc(var(--jp-cell-collapser-width) + var(--jp-cell-prompt-width) - 14px);
  width: 14px;
}

.wes-mark-bar {
  display: block;
  width: 100%;
  height: 100%;
  padding: 0;
  border: 0;
  background: none;
  cursor: help;
}

.wes-mark-bar::after {
  content: '';
  position: absolute;
  inset: 0 0 0 auto;
  border-left: 3px solid var(--jp-warn-color1);
}

.wes-mark[data-kind='waiting'] .wes-mark-bar::after {
  opacity: 0.5;
}

.wes-mark[data-kind='undefined'] .wes-mark-bar::after {
  border-left-style: dotted;
}

.wes-mark button:focus-visible,
.wes-stale-links button:focus-visible,
.wes-run-stale button:focus-visible {
  outline: 2px solid var(--jp-brand-color1);
  outline-offset: -2px;
}

.wes-mark-card,
.wes-foot-shown {
  box-sizing: border-box;
  border: 1px solid var(--jp-border-color1);
  border-radius: 4px;
  background: var(--jp-layout-color1);
  box-shadow: var(--jp-elevation-z2);
  color: var(--jp-ui-font-color1);
  font: var(--jp-ui-font-size1) / 1.5 var(--jp-ui-font-family);
  overflow-wrap: anywhere;
}

.wes-mark-card {
  inset: auto;
  width: max-content;
  max-width: min(36em, 90vw);
  margin: 0;
  padding: 6px 6px 3px;
  cursor: auto;
}

.wes-mark-card b {
  padding: 0 4px;
  font-weight: 600;
}

.wes-mark-card ul {
  margin: 0;
  padding: 0 4px;
  list-style: none;
}

:is(.wes-mark-card, .wes-foot-line, .wes-stale-dialog) code {
  padding: 0;
  background: none;
  color: inherit;
  font: 0.95em var(--jp-code-font-family);
}

:is(.wes-mark-card li, .wes-foot-line, .wes-history, .wes-stale-dialog p) code {
  padding: 0 3px;
  border-radius: 3px;
  background: color-mix(in srgb, currentcolor 9%, transparent);
}

.wes-mark-card li button {
  padding: 0;
  border: 0;
  background: none;
  color: inherit;
  font: inherit;
  text-decoration: underline dotted;
  text-underline-offset: 3px;
  cursor: pointer;
}

.wes-mark-card li button:hover {
  color: var(--jp-content-link-color);
}

.wes-stale-links {
  display: flex;
  flex-wrap: wrap;
  align-items: center;
  gap: 0 6px;
}

.wes-stale-links button {
  padding: 2px 4px;
  border: 0;
  border-radius: 3px;
  background: none;
  color: var(--jp-content-link-color);
  font: inherit;
  cursor: pointer;
}

.wes-stale-links button:hover,
.wes-run-stale button:hover {
  background: var(--jp-layout-color2);
}

.wes-stale-links svg {
  display: block;
  width: 16px;
}

.jp-Toolbar-item.wes-run-stale {
  display: flex;
  align-items: center;
}

.wes-run-stale button {
  display: flex;
  align-items: center;
  gap: 4px;
  height: 24px;
  padding: 0 4px 0 6px;
  border: 0;
  border-radius: 2px;
  background: none;
  color: var(--jp-ui-font-color1);
  font: var(--jp-ui-font-size1) var(--jp-ui-font-family);
  white-space: nowrap;
  cursor: pointer;
}

/* It keeps its room when it is empty, so the toolbar stays still. */
.wes-stale-count {
  box-sizing: border-box;
  min-width: 20px;
  padding: 0 3px;
  border-radius: 8px;
  font-size: 11px;
  font-weight: 600;
  line-height: 16px;
}

.wes-stale-count:not(:empty) {
  background: color-mix(in srgb, var(--jp-warn-color1) 30%, transparent);
}

.wes-foot {
  position: absolute;
  right: 20px;
  bottom: 12px;
  z-index: 10;
  display: flex;
  flex-direction: column-reverse;
  max-width: calc(100% - 40px);
  max-height: 70%;
}

.wes-foot:has([aria-expanded='true']) {
  width: 62em;
}

.wes-foot-shown .wes-foot-line {
  display: flex;
  align-items: center;
  justify-content: space-between;
  gap: 10px;
  padding: 4px 6px 4px 12px;
}

.wes-foot .wes-stale-links {
  flex: none;
}

.wes-foot-details {
  padding: 8px 12px;
  border-bottom: 1px solid var(--jp-border-color2);
  overflow: auto;
}

.wes-foot-details .wes-results {
  padding: 0;
  border: 0;
}

.wes-foot-details .wes-results-headline {
  display: none;
}

.wes-foot-details [data-cell] {
  color: var(--jp-content-link-color);
  cursor: pointer;
}

.jp-Dialog-content:has(.wes-stale-dialog) {
  max-height: 85vh;
}

.jp-Dialog-body.wes-stale-dialog {
  display: block;
  width: 42em;
  max-width: 80vw;
  line-height: 1.5;
  overflow-wrap: anywhere;
}

.wes-stale-dialog > p {
  margin: 0 0 8px;
}

.wes-stale-dialog pre {
  max-height: 16em;
  padding: 6px 8px;
  border: 1px solid var(--jp-cell-editor-border-color);
  background: var(--jp-cell-editor-background);
  overflow: auto;
}

.wes-run-plan {
  margin: 0;
  padding: 0;
  list-style: none;
}

.wes-run-plan li {
  display: grid;
  grid-template-columns: 4.6em 1fr auto;
  align-items: baseline;
  gap: 0 8px;
  padding: 6px 0;
  border-top: 1px solid var(--jp-border-color2);
}

.wes-run-plan li > code {
  overflow: hidden;
  text-overflow: ellipsis;
  white-space: pre;
}

.wes-run-plan p,
.wes-run-plan-acts {
  grid-column: 2 / 4;
  margin: 0;
}

.wes-run-plan p,
.wes-run-plan-time {
  color: var(--jp-ui-font-color2);
}

.wes-run-plan-acts {
  margin-top: 4px;
  padding: 2px 6px;
  border-left: 3px solid var(--jp-warn-color1);
  background: color-mix(in srgb, var(--jp-warn-color1) 10%, transparent);
}

.wes-run-plan-acts input {
  margin: 0 6px 0 0;
  vertical-align: -2px;
}

.wes-history {
  margin: 0 0 10px;
  padding-left: 1.8em;
}

.wes-history li::marker {
  color: var(--jp-ui-font-color2);
}

@media screen and (width <= 760px) {
  .jp-Notebook .jp-Cell-inputWrapper > .wes-mark {
    left: calc(var(--jp-cell-collapser-width) - 11px + var(--jp-code-padding));
  }
}

@media print {
  .wes-mark,
  .wes-foot {
    display: none;
  }
}
`,""]),r.d(o,{},{A:i})},314(e){e.exports=function(e){var o=[];return o.toString=function(){return this.map(function(o){var r="",t=void 0!==o[5];return o[4]&&(r+="@supports (".concat(o[4],") {")),o[2]&&(r+="@media ".concat(o[2]," {")),t&&(r+="@layer".concat(o[5].length>0?" ".concat(o[5]):""," {")),r+=e(o),t&&(r+="}"),o[2]&&(r+="}"),o[4]&&(r+="}"),r}).join("")},o.i=function(e,r,t,a,n){"string"==typeof e&&(e=[[null,e,void 0]]);var i={};if(t)for(var s=0;s<this.length;s++){var l=this[s][0];null!=l&&(i[l]=!0)}for(var p=0;p<e.length;p++){var d=[].concat(e[p]);t&&i[d[0]]||(void 0!==n&&(void 0===d[5]||(d[1]="@layer".concat(d[5].length>0?" ".concat(d[5]):""," {").concat(d[1],"}")),d[5]=n),r&&(d[2]&&(d[1]="@media ".concat(d[2]," {").concat(d[1],"}")),d[2]=r),a&&(d[4]?(d[1]="@supports (".concat(d[4],") {").concat(d[1],"}"),d[4]=a):d[4]="".concat(a)),o.push(d))}},o}},601(e){e.exports=function(e){return e[1]}},665(e,o,r){r.r(o);var t=r(72),a=r.n(t),n=r(825),i=r.n(n),s=r(659),l=r.n(s),p=r(56),d=r.n(p),c=r(540),u=r.n(c),f=r(494),w=r.n(f),x=r(646),b={};b.styleTagTransform=w(),b.setAttributes=d(),b.insert=l().bind(null,"head"),b.domAPI=i(),b.insertStyleElement=u(),a()(x.A,b);let g=x.A&&x.A.locals?x.A.locals:void 0;r.d(o,{},{default:g})},72(e){var o=[];function r(e){for(var r=-1,t=0;t<o.length;t++)if(o[t].identifier===e){r=t;break}return r}function t(e,t){for(var a={},n=[],i=0;i<e.length;i++){var s=e[i],l=t.base?s[0]+t.base:s[0],p=a[l]||0,d="".concat(l," ").concat(p);a[l]=p+1;var c=r(d),u={css:s[1],media:s[2],sourceMap:s[3],supports:s[4],layer:s[5]};if(-1!==c)o[c].references++,o[c].updater(u);else{var f=function(e,o){var r=o.domAPI(o);return r.update(e),function(o){o?(o.css!==e.css||o.media!==e.media||o.sourceMap!==e.sourceMap||o.supports!==e.supports||o.layer!==e.layer)&&r.update(e=o):r.remove()}}(u,t);t.byIndex=i,o.splice(i,0,{identifier:d,updater:f,references:1})}n.push(d)}return n}e.exports=function(e,a){var n=t(e=e||[],a=a||{});return function(e){e=e||[];for(var i=0;i<n.length;i++){var s=r(n[i]);o[s].references--}for(var l=t(e,a),p=0;p<n.length;p++){var d=r(n[p]);0===o[d].references&&(o[d].updater(),o.splice(d,1))}n=l}}},659(e){var o={};e.exports=function(e,r){var t=function(e){if(void 0===o[e]){var r=document.querySelector(e);if(window.HTMLIFrameElement&&r instanceof window.HTMLIFrameElement)try{r=r.contentDocument.head}catch(e){r=null}o[e]=r}return o[e]}(e);if(!t)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");t.appendChild(r)}},540(e){e.exports=function(e){var o=document.createElement("style");return e.setAttributes(o,e.attributes),e.insert(o,e.options),o}},56(e,o,r){e.exports=function(e){var o=r.nc;o&&e.setAttribute("nonce",o)}},825(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var o=e.insertStyleElement(e);return{update:function(r){var t,a,n;t="",r.supports&&(t+="@supports (".concat(r.supports,") {")),r.media&&(t+="@media ".concat(r.media," {")),(a=void 0!==r.layer)&&(t+="@layer".concat(r.layer.length>0?" ".concat(r.layer):""," {")),t+=r.css,a&&(t+="}"),r.media&&(t+="}"),r.supports&&(t+="}"),(n=r.sourceMap)&&"u">typeof btoa&&(t+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(n))))," */")),e.styleTagTransform(t,o,e.options)},remove:function(){var e;null===(e=o).parentNode||e.parentNode.removeChild(e)}}}},494(e){e.exports=function(e,o){if(o.styleSheet)o.styleSheet.cssText=e;else{for(;o.firstChild;)o.removeChild(o.firstChild);o.appendChild(document.createTextNode(e))}}}}]);