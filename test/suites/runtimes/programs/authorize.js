// Stands for the consent page and the visit to the provider: the user is whoever the `user` parameter names.
export default {
  async fetch(request, { OAUTH_PROVIDER: oauth }) {
    const asked = await oauth.parseAuthRequest(request);
    const userId = new URL(request.url).searchParams.get('user');
    const grant = { request: asked, userId, scope: asked.scope, metadata: {}, props: {} };
    return Response.redirect((await oauth.completeAuthorization(grant)).redirectTo);
  },
};
