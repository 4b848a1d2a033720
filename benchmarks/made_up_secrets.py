"""Ways in which a text can give a secret, all model-written. `§` stands for the value.

Each line starts with the kind of value that suits it: `k` for a generated key, `p` for a password that a person chose.
"""

#: The rules were tuned on these. Those that were held out are in `held_out_secrets.jsonl`.
TUNING = r'''
k api_key: str = "§"
k const apiKey: string = "§";
k apiKey := "§"
p 'password' => '§',
k api_key=SecretStr("§")
k api_key = r"§"
p password = """§"""
k os.environ.get("API_KEY", "§")
p requests.get(url, auth=('bob', '§'))
k Authorization: Api-Key §
k Authorization: Key §
k API Key: §
p **Password:** §
p **Password**: `§`
k `API_KEY`: §
p - name: DB_PASSWORD⏎  value: §
p <password>§</password>
p DB_PASSWORD=§
p postgres://bob:§@db/shop
p the database password is §
k the bearer token § was refused
p mysql -u root -p§
p mysql --password=§ -h db
k export OPENAI_API_KEY="§"
k set API_TOKEN=§
k $env:GITHUB_TOKEN = "§"
k setx ANTHROPIC_API_KEY "§"
k set -gx HF_TOKEN §
k ENV SECRET_KEY §
k ARG NPM_TOKEN=§
p docker run -e POSTGRES_PASSWORD=§ postgres
p docker login -u ci -p § registry.example
p sshpass -p '§' ssh bob@host
p redis-cli -h cache -a § ping
p curl -u admin:§ https://x.example
k curl -H "X-Api-Key: §" https://x.example
k curl -H 'Authorization: token §' https://api.example
k curl "https://x.example/v1?access_token=§&page=2"
p curl -d "user=bob&password=§" https://x.example
k curl --cookie "session=§" https://x.example
k aws configure set aws_secret_access_key §
p kubectl create secret generic db --from-literal=password=§
k gh secret set DEPLOY_TOKEN --body "§"
k vault login token=§
p echo "§" | docker login --password-stdin
p java -Dspring.datasource.password=§ -jar app.jar
p openssl rsa -passin pass:§ -in a.pem
k //registry.example/:_authToken=§
p machine api.example login bob password §
p requirepass §
p [db]⏎user = bob⏎password = §⏎
k [default]⏎aws_secret_access_key = §
k token = "§"  # for staging
p db:⏎  password: §⏎  port: 5432
p password: "§" # rotate me
k client_secret: >-⏎  §
k client-key-data: §
p <add key="DbPassword" value="§" />
p <property name="password">§</property>
k <key>APIKey</key>⏎<string>§</string>
p <user name="bob" password="§"/>
p Server=db;User Id=sa;Password=§;Encrypt=true
k DefaultEndpointsProtocol=https;AccountName=a;AccountKey=§;EndpointSuffix=core
p jdbc:mysql://db/shop?user=bob&password=§
p mongodb+srv://app:§@cluster0.example/db
k git clone https://oauth2:§@git.example/a.git
p variable "db_password" {⏎  type = string⏎  default = "§"⏎}
p private static final String PASSWORD = "§";
k let api_key: &str = "§";
k let token = String::from("§");
k var apiKey string = "§"
k const API_KEY: &'static str = "§";
k #define API_KEY "§"
p char password[] = "§";
k public string ApiKey { get; set; } = "§";
k val authToken = "§"
p define('DB_PASSWORD', '§');
k ENV['STRIPE_SECRET'] ||= '§'
k :api_key => "§"
k const key = process.env.API_KEY ?? '§';
k headers.set("Authorization", "Bearer §")
k req.Header.Set("X-Auth-Token", "§")
k headers = {"Authorization": f"Bearer §"}
k client = OpenAI(api_key="§", timeout=3)
p ds.setPassword("§");
k builder.apiKey("§").build()
p smtp.login("bob@x.example", "§")
p new NetworkCredential("bob", "§")
k api_key: SecretStr = Field(default="§")
k parser.add_argument("--token", default="§")
k subprocess.run(["tool", "--api-key", "§"])
p if password == "§":
k SECRET_KEY = (⏎    "§"⏎)
k app.config["SECRET_KEY"] = "§"
p CREATE USER bob IDENTIFIED BY '§';
p ALTER ROLE bob WITH PASSWORD '§';
p My password is "§", please keep it safe.
k Here is my API key: §
k Use the token § to sign in.
p The password for the admin account is §.
p I changed the password to § yesterday
p Username: bob⏎Password: §
p login with user bob and password §
p user: bob / pass: §
k | API key | § |
k - Access token: `§`
k Your new API key is:⏎⏎§
k Incorrect API key provided: §.
k Set-Cookie: sid=§; Path=/; HttpOnly
k level=info msg=login token=§ user=7
p Config(user='bob', password='§')
k {"name": "API_TOKEN", "value": "§"}
k {"refresh_token":"§","expires_in":3600}
p ${DB_PASSWORD:-§}
k API_KEY ?= §
p page.fill("#password", "§")
p credentials: bob:§
k Client secret - §
p conn = psycopg2.connect(host="db", user="app", password="§")
p psql "host=db user=app password=§ sslmode=require"
p PGPASSWORD='§' pg_dump shop > shop.sql
p mysqldump -h db -u backup --password='§' shop
p mongosh --username app --password §
p sqlcmd -S db -U sa -P '§'
p az login --service-principal -u app -p § --tenant t
p wget --user=bob --password=§ https://x.example/f
p ldapsearch -x -D cn=admin -w §
p keytool -list -keystore a.jks -storepass §
p helm install db chart --set auth.rootPassword=§
p ansible-playbook site.yml -e "ansible_become_pass=§"
p htpasswd -b .htpasswd bob §
k twine upload -u __token__ -p § dist/*
k heroku config:set SENDGRID_API_KEY=§
k fly secrets set SESSION_SECRET=§
k npm config set _authToken §
k terraform apply -var 'cloudflare_api_token=§'
k kubectl config set-credentials ci --token=§
k huggingface-cli login --token §
k http GET x.example/me "Authorization:Bearer §"
k curl --header "PRIVATE-TOKEN: §" https://git.example/api
k curl -H "Ocp-Apim-Subscription-Key: §" https://x.example
k grpcurl -H 'authorization: bearer §' host:443 list
k declare -x VAULT_TOKEN="§"
k setenv DD_API_KEY §
k Environment="JWT_SECRET=§"
k [Environment]::SetEnvironmentVariable("API_KEY", "§", "User")
p $pw = ConvertTo-SecureString "§" -AsPlainText -Force
p Connect-Db -User sa -Password "§"
p     environment:⏎      - MYSQL_ROOT_PASSWORD=§⏎      - TZ=UTC
p       RABBITMQ_DEFAULT_PASS: §
k   with:⏎    repo-token: '§'
k stringData:⏎  api-token: §
k env:⏎- name: "STRIPE_SECRET_KEY"⏎  value: "§"
k webhook_secret   = "§"
p spring.mail.password=§
p bind_password: '§'
k [pypi]⏎username = __token__⏎password = §
p auth_pass §
p psk="§"
k PrivateKey = §
p <server><id>r</id><password>§</password></server>
p <wsse:Password Type="PasswordText">§</wsse:Password>
k <string name="maps_api_key">§</string>
k <meta-data android:name="com.x.API_KEY" android:value="§"/>
p <input type="password" name="pw" value="§">
p Data Source=db;Initial Catalog=shop;UID=sa;PWD=§
p amqps://worker:§@mq.example:5671/vhost
p HTTPS_PROXY=http://bob:§@proxy.example:3128
k pip install --index-url https://ci:§@pkgs.example/simple lib
k wss://x.example/socket?token=§&v=2
k https://x.example/cb#access_token=§&token_type=bearer
k grant_type=client_credentials&client_id=app&client_secret=§
k GET /v1/geo?apikey=§ HTTP/1.1
k Proxy-Authorization: Basic §
k x-goog-api-key: §
k Cookie: _ga=1; auth_session=§
k cfg := Config{APIKey: "§", Retries: 3}
k os.Setenv("SLACK_BOT_TOKEN", "§")
p password: "§".to_string(),
k static let apiKey: String = "§"
k private const val CLIENT_SECRET = "§"
k final String accessToken = '§';
k export const supabaseKey = `§`;
k localStorage.setItem('authToken', '§')
k axios.defaults.headers.common['Authorization'] = 'Bearer §';
k Stripe.api_key = '§'
p $config['db']['password'] = '§';
p my $passwd = '§';
k api_key <- "§"
k Sys.setenv(OPENAI_API_KEY = "§")
k config :app, secret_key_base: "§"
p {:user "bob" :password "§"}
p props.put("password", "§");
p DriverManager.getConnection(url, "app", "§")
p def connect(host, password: str = "§"):
k self._secret_key = b'§'
k monkeypatch.setenv("SERVICE_TOKEN", "§")
k token = os.getenv("TOKEN") or "§"
k %env WANDB_API_KEY=§
p ftp.login(user="bob", passwd="§")
p UPDATE users SET password = '§' WHERE id = 1;
p CREATE LOGIN app WITH PASSWORD = N'§';
k Settings(api_key='§', debug=False)
k 2026-03-01 12:00:01 DEBUG using api key § for tenant 4
k AuthenticationError: invalid token '§'
k {\"apiToken\": \"§\", \"region\": \"eu\"}
k SecretAccessKey : §
p Temporary password: §
p The Wi-Fi password is §, in case you need it.
p Sure! The root password has been reset to `§`.
p You can log in as admin with the password §.
p pw: §
p Passphrase for the vault: §
p bob's password was § until Monday
k My OpenAI key is §, can you check it?
k Please use this secret key: §
k here's the token - §
k 1. **Client Secret**: §
k > _API token_: §
p | bob | Password | `§` |
k Your personal access token (expires in 30 days): §
k § is the API key for staging.
p Passwort: §
p engine = create_engine("mysql+pymysql://etl:§@10.0.0.5:3306/dw")
p r = redis.Redis(host="cache", password='§')
p client.connect(hostname, username="deploy", password="§")
k s3 = boto3.client("s3", aws_secret_access_key="§")
k openai.api_key = "§"
k genai.configure(api_key='§')
k login(token="§")
k session.headers.update({'X-Auth-Key': '§'})
k jwt.encode(claims, key="§", algorithm="HS256")
k params = dict(apiKey="§", q="rain")
k os.environ.setdefault("DJANGO_SECRET_KEY", "§")
k os.environ['LANGFUSE_SECRET_KEY']='§'
p     'PASSWORD': '§',
p auth = aiohttp.BasicAuth('svc', '§')
k API_TOKEN: Final[str] = '§'
k _TOKEN = config("BOT_TOKEN", default="§")
k const stripe = new Stripe({ secretKey: '§' });
k let accessToken = "§";
k fetch(url, { headers: { Authorization: `Bearer §` } })
k xhr.setRequestHeader('X-API-KEY', '§');
k <Map apiKey="§" zoom={4} />
k private readonly token: string | undefined = '§';
p cy.get('[name=password]').type('§')
k mapboxgl.accessToken = '§';
k const signingSecret = []byte("§")
p req.SetBasicAuth("svc", "§")
k .header("Authorization", "Token §")
k .bearer_auth("§")
p @Value("${db.password:§}")
p System.setProperty("javax.net.ssl.keyStorePassword", "§");
p         storePassword '§'
k static const char *api_token = "§";
p const char* WIFI_PASSWORD = "§";
k std::string secret{"§"};
k NSString *apiKey = @"§";
p Dim password As String = "§"
k local api_key = "§"
p $mail->Password = '§';
k putenv('MAILGUN_SECRET=§');
k config.secret_token = "§"
p export RESTIC_PASSWORD=§
k TF_VAR_do_token=§ terraform plan
k env CIRCLE_TOKEN=§ make release
k echo "API_KEY=§" >> .env
k readonly CLIENT_SECRET='§'
p set "DB_PWD=§"
k docker build --build-arg GITHUB_TOKEN=§ .
p docker run -e 'MSSQL_SA_PASSWORD=§' mssql
k ngrok config add-authtoken §
k wandb login §
k vercel deploy --token §
k doctl auth init --access-token §
k gitlab-runner register --registration-token "§"
k tailscale up --authkey=§
k sonar-scanner -Dsonar.token=§
p gpg --batch --passphrase '§' -d a.gpg
p unzip -P § backup.zip
p influx -username admin -password §
p smbclient //srv/share -U bob%§
p mount -t cifs //srv/a /mnt -o username=bob,password=§,vers=3.0
p curl --user 'svc:§' ftp://x.example/a
k curl -X POST -d '{"api_key":"§"}' https://x.example
k curl -F token=§ https://x.example/trigger
p nmcli dev wifi connect Home password §
p mariadb -uroot -p'§' -e 'show databases'
p GF_SECURITY_ADMIN_PASSWORD: "§"
k   bearer_token: §
k     oauth_token: §
p   adminPassword: §
p smtp_auth_password: '§'  # gmail
k users:⏎- name: ci⏎  user:⏎    token: §
k {"auths": {"r.example": {"auth": "§"}}}
k "ConnectionStrings": {"Bus": "Endpoint=sb://a/;SharedAccessKeyName=r;SharedAccessKey=§"}
k {"ParameterKey": "ApiToken", "ParameterValue": "§"}
p master_password = "§"
p sasl.jaas.config=PlainLoginModule required username="k" password="§";
p masterauth §
k proxy_set_header X-Api-Key §;
k SetEnv APP_SECRET §
p <db user='app' passwd='§'/>
k <ApiKey>§</ApiKey>
p <property>⏎  <name>db.password</name>⏎  <value>§</value>⏎</property>
p sftp://bob:§@files.example/in
p jdbc:sqlserver://db;user=sa;password=§;
k https://api.example/v2/items?limit=5&auth_token=§
k X-Vault-Token: §
k > authorization: OAuth §
p ALTER USER 'app'@'%' IDENTIFIED WITH caching_sha2_password BY '§';
p db.createUser({user: "app", pwd: "§", roles: []})
k [INFO] refreshed access_token -> §
p Login failed (user=bob, password=§)
k Namespace(api_key='§', verbose=True)
p Generated admin password: §
p Your one-time password is §. It expires soon.
p The new password will be § from Friday on.
p I think the password might be §
p Try it with password "§" instead.
p Credentials are admin / §
k The API key you need is `§`.
k Our staging token is: §
k Add the header with API key § and retry.
k * __Secret key__: §
k ### Token⏎⏎`§`
p Password = §
'''
TUNING += r"""p MongoClient(host="db", username="app", password="§", tls=True)
p es = Elasticsearch(url, basic_auth=("elastic", "§"))
p driver = GraphDatabase.driver(uri, auth=("neo4j", "§"))
k llm = ChatAnthropic(anthropic_api_key="§")
k pc = Pinecone(api_key = '§')
k app.secret_key = '§'
k HF_TOKEN='§'  # read only
k credential = AzureKeyCredential("§")
k WebClient(token='§').chat_postMessage(channel="c")
k headers["X-Access-Token"] = "§"
p user.set_password('§')
p driver.find_element(By.ID, "password").send_keys("§")
p assert creds.password == '§'
k @patch.dict(os.environ, {"ACME_API_KEY": "§"})
k return {"token_type": "bearer", "access_token": "§"}
p     db_password: SecretStr = SecretStr('§')
k const { API_KEY = '§' } = process.env;
k module.exports = { jwtSecret: "§", port: 80 }
k new Octokit({auth: '§'})
k res.cookie('refresh_token', '§', { httpOnly: true })
k url.searchParams.append("api_key", "§");
k export const TOKEN = "§" as const;
p await page.getByLabel('Password').fill('§');
k viper.SetDefault("auth.token", "§")
k option.WithAPIKey("§"),
k let client = Client::new().with_api_key("§");
p config.put(SslConfigs.SSL_KEY_PASSWORD_CONFIG, "§");
k buildConfigField "String", "API_KEY", "§"
k new AuthenticationHeaderValue("Bearer", "§");
p optionsBuilder.UseNpgsql("Host=db;Username=a;Password=§");
k constexpr auto kApiKey = "§";
k 'secret' => env('AWS_SECRET', '§'),
k ENV.fetch("API_TOKEN") { "§" }
p password: System.get_env("DB_PASS") || "§",
k api_key=§ python run.py
k export CLOUDFLARE_API_TOKEN=§; ./deploy
p SMTP_PASS=§
k NEXTAUTH_SECRET="§"
k + TOKEN=§
k $Env:AZURE_CLIENT_SECRET='§'
k launchctl setenv OPENAI_API_KEY §
k git config --global github.token §
k poetry config pypi-token.pypi §
k gcloud auth print-access-token⏎§
k cargo publish --token=§
k oc login --token=§ --server=https://c.example
k k3s agent --server https://c.example --token §
k rclone config create r s3 secret_access_key §
k aws ssm put-parameter --name /app/api_key --value § --type SecureString
p aws rds create-db-instance --master-user-password § --engine postgres
p redis-server --requirepass §
p clickhouse-client --user a --password=§ -q 'select 1'
p svn co --username bob --password '§' https://x.example/r
p openssl pkcs12 -export -password pass:§
p mysqladmin -u root -p§ status
p echo 'root:§' | chpasswd
p net user bob § /add
p curl -s -ubob:§ https://x.example
k wget --header="X-Auth-Token: §" https://x.example
k "args": ["-y", "server", "--access-token", "§"]
k "env": {"BRAVE_API_KEY": "§"}
p ansible_ssh_pass: §
k   - key: SECRET_KEY⏎    value: "§"
k variables:⏎  SONAR_TOKEN: §
k   encryption_key: "§"
k api-key = '§'
p rootpw §
p ldap.bindPassword = §
k access_key_secret: §
k { name = "API_KEY", value = "§" }
p param adminPassword string = '§'
k <auth token="§" />
p <Resource username="app" password="§" driverClassName="x"/>
k <clientSecret><![CDATA[§]]></clientSecret>
p rediss://default:§@cache.example:6380/0
p smtp://mailer%40x.example:§@mail.example:587
k https://x.example/feed.xml?private_token=§
k POST /hook?secret=§ 200
k Api-Key: §
k X-Amz-Security-Token: §
k b'authorization': b'Bearer §'
p CREATE USER app WITH ENCRYPTED PASSWORD '§';
p SET PASSWORD FOR 'app' = '§';
k Root Token: §
k Client Secret    §
k ts=12:00 lvl=warn apiKey=§ msg="quota low"
k Error: API key "§" is not valid
k ValueError: bad access token: §
p Admin password set to: §
p The default password is `§`; change it after the first login.
p Her password: §
p I set up the account, the password's §
p Sign in with the username bob and the password §.
p new password -> §
k This is my Stripe secret key: §
k The token I generated was §.
k Paste this API key into the settings page: §
k Replace the old token with §
k - [x] API key = §
k <b>Token:</b> §
k | `SECRET_KEY` | `§` | signs sessions |
p *Password*: _§_
"""
