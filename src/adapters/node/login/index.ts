export { type InteractiveLogin, type InteractiveLoginOptions, interactiveLogin } from './interactive-login.js';
