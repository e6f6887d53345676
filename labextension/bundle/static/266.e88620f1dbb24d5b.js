"use strict";(self.rspackChunkjupyter_wes=self.rspackChunkjupyter_wes||[]).push([[266],{646(e,t,o){var r=o(601),a=o.n(r),n=o(314),i=(o.n(n))()(a());i.push([e.id,`#wes-sidebar {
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
`,""]),o.d(t,{},{A:i})},314(e){e.exports=function(e){var t=[];return t.toString=function(){return this.map(function(t){var o="",r=void 0!==t[5];return t[4]&&(o+="@supports (".concat(t[4],") {")),t[2]&&(o+="@media ".concat(t[2]," {")),r&&(o+="@layer".concat(t[5].length>0?" ".concat(t[5]):""," {")),o+=e(t),r&&(o+="}"),t[2]&&(o+="}"),t[4]&&(o+="}"),o}).join("")},t.i=function(e,o,r,a,n){"string"==typeof e&&(e=[[null,e,void 0]]);var i={};if(r)for(var s=0;s<this.length;s++){var p=this[s][0];null!=p&&(i[p]=!0)}for(var l=0;l<e.length;l++){var c=[].concat(e[l]);r&&i[c[0]]||(void 0!==n&&(void 0===c[5]||(c[1]="@layer".concat(c[5].length>0?" ".concat(c[5]):""," {").concat(c[1],"}")),c[5]=n),o&&(c[2]&&(c[1]="@media ".concat(c[2]," {").concat(c[1],"}")),c[2]=o),a&&(c[4]?(c[1]="@supports (".concat(c[4],") {").concat(c[1],"}"),c[4]=a):c[4]="".concat(a)),t.push(c))}},t}},601(e){e.exports=function(e){return e[1]}},665(e,t,o){o.r(t);var r=o(72),a=o.n(r),n=o(825),i=o.n(n),s=o(659),p=o.n(s),l=o(56),c=o.n(l),d=o(540),u=o.n(d),f=o(113),b=o.n(f),v=o(646),w={};w.styleTagTransform=b(),w.setAttributes=c(),w.insert=p().bind(null,"head"),w.domAPI=i(),w.insertStyleElement=u(),a()(v.A,w);let h=v.A&&v.A.locals?v.A.locals:void 0;o.d(t,{},{default:h})},72(e){var t=[];function o(e){for(var o=-1,r=0;r<t.length;r++)if(t[r].identifier===e){o=r;break}return o}function r(e,r){for(var a={},n=[],i=0;i<e.length;i++){var s=e[i],p=r.base?s[0]+r.base:s[0],l=a[p]||0,c="".concat(p," ").concat(l);a[p]=l+1;var d=o(c),u={css:s[1],media:s[2],sourceMap:s[3],supports:s[4],layer:s[5]};if(-1!==d)t[d].references++,t[d].updater(u);else{var f=function(e,t){var o=t.domAPI(t);return o.update(e),function(t){t?(t.css!==e.css||t.media!==e.media||t.sourceMap!==e.sourceMap||t.supports!==e.supports||t.layer!==e.layer)&&o.update(e=t):o.remove()}}(u,r);r.byIndex=i,t.splice(i,0,{identifier:c,updater:f,references:1})}n.push(c)}return n}e.exports=function(e,a){var n=r(e=e||[],a=a||{});return function(e){e=e||[];for(var i=0;i<n.length;i++){var s=o(n[i]);t[s].references--}for(var p=r(e,a),l=0;l<n.length;l++){var c=o(n[l]);0===t[c].references&&(t[c].updater(),t.splice(c,1))}n=p}}},659(e){var t={};e.exports=function(e,o){var r=function(e){if(void 0===t[e]){var o=document.querySelector(e);if(window.HTMLIFrameElement&&o instanceof window.HTMLIFrameElement)try{o=o.contentDocument.head}catch(e){o=null}t[e]=o}return t[e]}(e);if(!r)throw Error("Couldn't find a style target. This probably means that the value for the 'insert' parameter is invalid.");r.appendChild(o)}},540(e){e.exports=function(e){var t=document.createElement("style");return e.setAttributes(t,e.attributes),e.insert(t,e.options),t}},56(e,t,o){e.exports=function(e){var t=o.nc;t&&e.setAttribute("nonce",t)}},825(e){e.exports=function(e){if("u"<typeof document)return{update:function(){},remove:function(){}};var t=e.insertStyleElement(e);return{update:function(o){var r,a,n;r="",o.supports&&(r+="@supports (".concat(o.supports,") {")),o.media&&(r+="@media ".concat(o.media," {")),(a=void 0!==o.layer)&&(r+="@layer".concat(o.layer.length>0?" ".concat(o.layer):""," {")),r+=o.css,a&&(r+="}"),o.media&&(r+="}"),o.supports&&(r+="}"),(n=o.sourceMap)&&"u">typeof btoa&&(r+="\n/*# sourceMappingURL=data:application/json;base64,".concat(btoa(unescape(encodeURIComponent(JSON.stringify(n))))," */")),e.styleTagTransform(r,t,e.options)},remove:function(){var e;null===(e=t).parentNode||e.parentNode.removeChild(e)}}}},113(e){e.exports=function(e,t){if(t.styleSheet)t.styleSheet.cssText=e;else{for(;t.firstChild;)t.removeChild(t.firstChild);t.appendChild(document.createTextNode(e))}}}}]);