"""Ways in which a text can give a secret, all model-written. `§` stands for the value.

Each line starts with the kind of value that suits it: `k` for a generated key, `p` for a password that a person chose.
"""

#: The rules were tuned on these.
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
'''

#: Written after the tuning stopped.
HELD_OUT = r"""
"""
